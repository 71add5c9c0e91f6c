# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# For the Kbuild of a subdirectory whose module has ktest cases.

# $(call with-ktest,OBJECTS): the table of cases is whatever is linked between
# ktest.o and main.o.
with-ktest = ktest.o fixtures.o $(1) main.o

# An object file can belong to only one module, so these are compiled again.
ktest-shared := ktest.o fixtures.o dmabuf.o peer.o queue.o main.o
$(addprefix $(obj)/,$(ktest-shared)): $(obj)/%.o: $(src)/../%.c FORCE
	$(call if_changed_rule,cc_o_c)
