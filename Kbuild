# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

subdir-ccflags-y += -I$(src)/include

rdmareg-sources := $(wildcard $(src)/kernel/*.c \
	$(foreach dir,core transport dev,$(src)/kernel/$(dir)/*.c))
rdmareg_watch-sources := $(wildcard $(src)/kernel/watch/*.c)

# Takes effect only with CONFIG_GCOV_KERNEL.
GCOV_PROFILE := y

obj-m += rdmareg.o rdmareg_watch.o

ifdef RDMAREG_ALONE
# For installing. Nearly all of a file's compile time goes on the kernel's
# headers, so this reads them once. trace.c must follow the tracepoints' users.
rdmareg-y := rdmareg-whole.o
rdmareg_watch-y := rdmareg_watch-whole.o
clean-files := rdmareg-whole.c rdmareg_watch-whole.c
filechk_whole = printf '\#include "%s"\n' \
	$(filter-out %/trace.c,$(sort $($*-sources))) $(filter %/trace.c,$($*-sources))

$(addprefix $(obj)/,$(clean-files)): $(obj)/%-whole.c: FORCE
	$(call filechk,whole)
else
rdmareg-y := $(patsubst $(src)/%.c,%.o,$(sort $(rdmareg-sources)))
rdmareg_watch-y := $(patsubst $(src)/%.c,%.o,$(sort $(rdmareg_watch-sources)))
obj-m += $(patsubst $(src)/%Kbuild,%,$(wildcard \
	$(src)/kernel/samples/Kbuild $(src)/tests/modules/Kbuild))
endif
