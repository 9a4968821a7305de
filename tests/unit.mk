# libspillway's cmocka tests: one program a topic. `make unit/tsan/test_futures` runs just one.

UNIT_TESTS := $(notdir $(basename $(wildcard tests/unit/test_*.c)))
unit_runs = $(addprefix unit/$(1)/,$(UNIT_TESTS))

.PHONY: unit unit-coverage
unit: $(call unit_runs,dev) $(call unit_runs,tsan) ## Run the C unit tests under ASan, UBSan and TSan
unit-coverage: $(call unit_runs,coverage)

build/%/tests/unit/test_resources: UNIT_LINK := -Wl,--wrap=malloc,--wrap=pthread_create

define unit_rules
$(addprefix build/$(1)/tests/unit/,$(UNIT_TESTS)): %: %.o \
		$(call objects,$(1),tests/unit/rig.c $(LIBRARY_SOURCES))
	$$(call say,LD) $$(call link,$(1)) $$(UNIT_LINK) $$^ -lcmocka -ljansson -o $$@

$(call unit_runs,$(1)): unit/$(1)/%: build/$(1)/tests/unit/% FORCE
	@timeout 120 $$< >$$<.log 2>&1 || { cat $$<.log; exit 1; }
	@echo "  PASS $$@: $$$$(grep -c ' OK ]' $$<.log) tests"
endef
$(foreach variant,dev tsan coverage,$(eval $(call unit_rules,$(variant))))
