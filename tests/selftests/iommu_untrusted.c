// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs tests/modules/bounce/ behind an IOMMU, which bounces partial pages. */
#include "lib/ktest.h"

int main(int argc, char **argv)
{
	static const struct ktest_module module = { .name = "rdmareg_bounce" };

	return ktest_main(&module, argc, argv);
}
