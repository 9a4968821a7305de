# libspillway, static and shared. It needs none of the server's dependencies.

LIBRARY_SONAME := libspillway.so.$(firstword $(subst ., ,$(VERSION)))
LIBRARY_OBJECTS := $(patsubst src/%.c,build/lib/%.o,$(LIBRARY_SOURCES))
FLAGS_library := $(filter-out -fPIE,$(FLAGS_prod)) -fPIC -fno-semantic-interposition
LINK_library := -shared -Wl,-soname,$(LIBRARY_SONAME) -Wl,-z,relro,-z,now

.PHONY: library
library: build/lib/libspillway.a build/lib/libspillway.so ## Build libspillway into build/lib

build/lib/flags: export COMMAND = $(call compile,library) $(LDFLAGS)
build/lib/flags: FORCE
	@mkdir -p $(@D)
	@echo "$$COMMAND" | cmp -s - $@ || echo "$$COMMAND" >$@

build/lib/%.o: src/%.c build/lib/flags
	@mkdir -p $(@D)
	$(call say,CC) $(call compile,library) -MMD -MP -c $< -o $@

build/lib/libspillway.a: $(LIBRARY_OBJECTS)
	@rm -f $@
	$(call say,AR) $(AR) rcs $@ $^

build/lib/libspillway.so.$(VERSION): $(LIBRARY_OBJECTS)
	$(call say,LD) $(call link,library) $^ -o $@

build/lib/$(LIBRARY_SONAME): build/lib/libspillway.so.$(VERSION)
	@ln -sf $(<F) $@

build/lib/libspillway.so: build/lib/$(LIBRARY_SONAME)
	@ln -sf $(<F) $@
