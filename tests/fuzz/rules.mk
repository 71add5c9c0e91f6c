# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The fuzzers: Documentation/fuzzing.rst.

DURATION ?= 60

FUZZ_HOST := $(call programs,tests/fuzz/host,$(B)/tests/fuzz/host)
FUZZ_GUEST := $(call programs,tests/fuzz/guest,$(B)/tests/fuzz/guest)
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: fuzz fuzz-programs
fuzz-programs: $(FUZZ_HOST) $(FUZZ_GUEST)
ifeq ($(B),build)
test-programs: fuzz-programs
endif

fuzz:
	$(call prepare,fuzz-programs,$(or $(KERNEL),6.12))
	@tests/fuzz/run '$(DURATION)' $(call guest,$(or $(KERNEL),6.12))

# On the host. The linker drops what is not called, so a call that would reach
# a device and has no stand-in fails to link.

sanitized = $(patsubst %,$(B)/obj/sanitized/%.o,$(1))

$(B)/obj/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(INCLUDES) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) \
		$(SANITIZE) -ffunction-sections -MMD -MP -c -o $@ $<

$(B)/obj/sanitized/tests/%.o: BASE_CFLAGS += -Wno-unused-parameter
$(call sanitized,user/lib/token): BASE_CFLAGS += \
	-Drdmareg_region_token=unused_region_token
# ASan's list of globals would keep the command, and all that it calls.
$(call sanitized,tests/fuzz/host/protocol): BASE_CFLAGS += \
	--param asan-globals=0 -fdata-sections

$(B)/tests/fuzz/host/protocol: $(call sanitized, \
	$(addprefix tests/fuzz/host/lib/,script wire) \
	$(addprefix user/cli/,argument attributes channel cp destination host \
			      place progress protocol replacement served text \
			      transfer version))
$(B)/tests/fuzz/host/ping: $(call sanitized, \
	$(addprefix user/cli/,ping-shared ping-tally text))

$(FUZZ_HOST): $(B)/%: $(call sanitized,% tests/fuzz/host/lib/token-model \
		$(addprefix tests/fuzz/lib/,fuzz mutate) \
		$(addprefix user/lib/,access error token))
	$(call link,$(SANITIZE) -Xlinker --gc-sections)

# In the guest

$(FUZZ_GUEST): $(B)/%: $(B)/obj/%.o $(call objects,tests/fuzz/lib) \
		$(call objects,tests/fuzz/guest/lib) \
		$(call objects,tests/selftests/lib) $(CACHE)
	$(call link,$(call use_libs,../../..))
