# The client core's cmocka tests, which `make unit` includes. `make unit/client/test_breaker` runs one.

CLIENT_TESTS := $(notdir $(basename $(wildcard tests/client/test_*.c)))
CLIENT_TESTED := $(wildcard src/base/*.c src/client/*.c src/dispatch/*.c src/loop/*.c src/system/*.c)

unit: $(addprefix unit/client/,$(CLIENT_TESTS))

$(addprefix build/dev/tests/client/,$(CLIENT_TESTS)): %: %.o $(call objects,dev,$(CLIENT_TESTED))
	$(call say,LD) $(call link,dev) $^ $(DEPENDENCY_LIBS) -lcmocka -o $@

$(addprefix unit/client/,$(CLIENT_TESTS)): unit/client/%: build/dev/tests/client/% FORCE
	@timeout 120 $< >$<.log 2>&1 || { cat $<.log; exit 1; }
	@echo "  PASS $@: $$(grep -c ' OK ]' $<.log) tests"
