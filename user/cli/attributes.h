/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A file's owner, mode and extended attributes. */
#ifndef RDMAREG_CLI_ATTRIBUTES_H
#define RDMAREG_CLI_ATTRIBUTES_H

#include <stdbool.h>

/*
 * Gives @to, a file that is not yet in use, the owner, group, mode, ACL and
 * extended attributes of @from. Privileges and signatures of the old contents
 * are left out. Returns false if anything else could not be copied.
 */
bool attributes_copy(int to, int from);

#endif
