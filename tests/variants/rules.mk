# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The suite again, set up in other ways. Both take KERNELS= and TESTS=.

.PHONY: programs-32 test-32 test-fast-reg

# DT_RPATH, unlike DT_RUNPATH, also serves what libibverbs needs and loads.
# The libraries are copied, since other users may be unable to enter the cache.
programs-32:
	@mkdir -p build/32/rdma-core
	@libs=$$(tests/variants/fetch-i386) && cp -u "$$libs"/* build/32/rdma-core
	+@$(MAKE) B=build/32 CC='$(CC) -m32' test-programs LDFLAGS="$(LDFLAGS) \
		-Lbuild/32/rdma-core -Wl,--disable-new-dtags \
		-Wl,-rpath,$(CURDIR)/build/32/rdma-core"

# In the guest, build/32 is mounted over these directories.
test-32:
	@scripts/install-deps 32
	$(call prepare,programs-32,$(KERNELS))
	@mkdir -p $(addprefix build/,bin lib examples tests)
	@RDMAREG_TEST_BUILD=build/32 KERNELS='$(KERNELS)' tests/run $(TESTS)

test-fast-reg:
	$(call prepare,test-programs,$(KERNELS))
	@RDMAREG_TEST_FORCE_FAST_REG=1 KERNELS='$(KERNELS)' tests/run $(TESTS)
