# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The programs that test "rdmareg run". UCX and libfabric exist only for the native build.

PRELOAD_PLUGINS := $(addsuffix .so, \
	$(call programs,tests/preload/plugins,$(B)/tests/preload/plugins))

.PHONY: preload-programs
preload-programs: user-programs $(B)/tests/preload/scenario $(B)/tests/preload/call-sites \
	$(PRELOAD_PLUGINS)
ifeq ($(B),build)
test-programs: preload-programs
endif

$(B)/obj/tests/preload/plugins/%.o: BASE_CFLAGS += -fPIC

$(B)/tests/preload/scenario: $(B)/obj/tests/preload/scenario.o
	$(call link)

$(B)/tests/preload/call-sites: $(B)/obj/tests/preload/call-sites.o \
		$(B)/obj/user/preload/call-site.o
	$(call link)

$(B)/tests/preload/plugins/ucx.so: PLUGIN_LIBS := -lucp -lucm
$(B)/tests/preload/plugins/libfabric.so: PLUGIN_LIBS := -lfabric
$(B)/tests/preload/plugins/future.so: PLUGIN_LIBS := -Wl,-z,lazy
$(PRELOAD_PLUGINS): $(B)/%.so: $(B)/obj/%.o
	$(call link,-shared $(PLUGIN_LIBS))
