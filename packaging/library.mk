# libspillway, static and shared. It needs none of the server's dependencies.

# Raise this whenever the layout of a struct in spillway.h changes, or a function goes.
SOVERSION := 1
install uninstall deb: export SOVERSION := $(SOVERSION)

LIBRARY_SONAME := libspillway.so.$(SOVERSION)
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

build/lib/$(LIBRARY_SONAME): $(LIBRARY_OBJECTS)
	$(call say,LD) $(call link,library) $^ -o $@

build/lib/libspillway.so: build/lib/$(LIBRARY_SONAME)
	@ln -sf $(<F) $@
