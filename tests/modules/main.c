// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/module.h>

#include "ktest.h"

KTEST_ENTRY(table_end);

static int __init rdmareg_test_init(void)
{
	ktest_publish(&table_end);
	return 0;
}
module_init(rdmareg_test_init);

static void __exit rdmareg_test_exit(void)
{
	ktest_unpublish();
}
module_exit(rdmareg_test_exit);

MODULE_DESCRIPTION("Tests of the in-kernel API of rdmareg");
MODULE_LICENSE("Dual BSD/GPL");
