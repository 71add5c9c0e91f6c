# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

subdir-ccflags-y += -I$(src)/include -I$(obj)/kernel/compat

include $(src)/kernel/compat/ofed.mk

rdmareg-dirs := base mr pool ah transport dev
rdmareg-sources := $(wildcard $(src)/kernel/*.c $(rdmareg-dirs:%=$(src)/kernel/%/*.c))
rdmareg_watch-sources := $(wildcard $(src)/kernel/watch/*.c)

# Takes effect only with CONFIG_GCOV_KERNEL.
GCOV_PROFILE := y

# packaging/watch-only decides whether an installation must go without rdmareg.ko.
obj-m += $(if $(RDMAREG_WATCH_ONLY),,rdmareg.o) rdmareg_watch.o

ifdef RDMAREG_PER_FILE
# "make lint" builds so, to show that each file includes what it needs.
rdmareg-y := $(patsubst $(src)/%.c,%.o,$(sort $(rdmareg-sources)))
rdmareg_watch-y := $(patsubst $(src)/%.c,%.o,$(sort $(rdmareg_watch-sources)))
else
# Nearly all of a file's compile time goes on the kernel's headers, so each module
# is compiled as one unit. trace.c must follow the tracepoints' users.
rdmareg-y := rdmareg-whole.o
rdmareg_watch-y := rdmareg_watch-whole.o
clean-files := rdmareg-whole.c rdmareg_watch-whole.c
filechk_whole = printf '\#include "%s"\n' \
	$(filter-out %/trace.c,$(sort $($*-sources))) $(filter %/trace.c,$($*-sources))

$(addprefix $(obj)/,$(clean-files)): $(obj)/%-whole.c: FORCE
	$(call filechk,whole)
endif

# The probes see the same flags as the modules. Kbuild runs them again only when those
# flags or a header that they include has changed.
rdmareg-core-probes := $(obj)/kernel/compat/core-probes.h
rdmareg-probes := $(rdmareg-core-probes) $(obj)/kernel/compat/rdma-probes.h
targets += $(rdmareg-probes:$(obj)/%=%)
clean-files += kernel/compat/*-probes.trial kernel/compat/*-probes.log

quiet_cmd_rdmareg_probe = PROBE   $@
      cmd_rdmareg_probe = $(CONFIG_SHELL) $(src)/kernel/compat/probe $< $@ $(CC) $(c_flags)

$(rdmareg-probes): part-of-module := y
$(rdmareg-probes): $(obj)/%.h: $(src)/%.c $(src)/kernel/compat/probe FORCE
	$(call if_changed_dep,rdmareg_probe)

$(addprefix $(obj)/,$(rdmareg_watch-y)): $(rdmareg-core-probes)
$(addprefix $(obj)/,$(rdmareg-y) tests/modules): $(rdmareg-probes)

# An installation leaves out the samples and the tests' modules.
ifndef RDMAREG_ALONE
obj-m += $(patsubst $(src)/%Kbuild,%,$(wildcard \
	$(src)/samples/Kbuild $(src)/tests/modules/Kbuild))
endif
