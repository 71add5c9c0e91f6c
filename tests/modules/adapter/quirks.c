// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* rdmareg.ko does not export its table of quirks, so disguise.c gets a copy. */
#include "../../../kernel/base/quirks.c"
