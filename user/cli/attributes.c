// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Copies a file's metadata to its replacement. No state. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <linux/limits.h>
#include <linux/xattr.h>

#include "attributes.h"

/* File capabilities and signatures apply only to the old contents. */
static bool belongs_to_old_bytes(const char *name)
{
	return !strcmp(name, XATTR_NAME_CAPS) ||
	       !strcmp(name, XATTR_NAME_IMA) || !strcmp(name, XATTR_NAME_EVM);
}

static bool copy_xattr(int to, int from, const char *name)
{
	char value[XATTR_SIZE_MAX], present[XATTR_SIZE_MAX];
	ssize_t size = fgetxattr(from, name, value, sizeof(value));

	if (size < 0)
		return errno == ENODATA || errno == EOPNOTSUPP;
	/*
	 * Setting a security label may be refused although it already matches.
	 */
	return !fsetxattr(to, name, value, size, 0) ||
	       (fgetxattr(to, name, present, sizeof(present)) == size &&
		!memcmp(present, value, size));
}

/*
 * Skips the ACL, which could take away our right to set the other attributes.
 */
static bool copy_xattrs(int to, int from)
{
	char names[XATTR_LIST_MAX];
	ssize_t size = flistxattr(from, names, sizeof(names));

	if (size < 0)
		return errno == EOPNOTSUPP;
	for (char *name = names; name < names + size; name += strlen(name) + 1)
		if (strcmp(name, XATTR_NAME_POSIX_ACL_ACCESS) != 0 &&
		    !belongs_to_old_bytes(name) && !copy_xattr(to, from, name))
			return false;
	return true;
}

bool attributes_copy(int to, int from)
{
	struct stat old, status;
	mode_t mode;

	if (fstat(from, &old) || fstat(to, &status))
		return false;
	/* Some filesystems refuse every change of owner or mode. */
	if ((old.st_uid != status.st_uid || old.st_gid != status.st_gid) &&
	    fchown(to, old.st_uid, old.st_gid))
		return false;

	/* The new file may have inherited an ACL from its directory. */
	fremovexattr(to, XATTR_NAME_POSIX_ACL_ACCESS);
	if (!copy_xattrs(to, from) ||
	    !copy_xattr(to, from, XATTR_NAME_POSIX_ACL_ACCESS))
		return false;
	mode = old.st_mode & 0777;
	return !fchmod(to, mode) || mode == (status.st_mode & 0777);
}
