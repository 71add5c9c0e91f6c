/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* OFED hides even this header of the kernel's, and adds its own options. */
#include_next <generated/autoconf.h>
