// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* "xattr FILE NAME" prints an extended attribute; with HEX after it, sets one. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/xattr.h>

int main(int argc, char **argv)
{
	unsigned char value[256];
	ssize_t size = 0;

	if (argc == 4) {
		for (const char *hex = argv[3];
		     hex[0] && hex[1] && size < (ssize_t)sizeof(value);
		     hex += 2)
			value[size++] = strtoul((char[]){ hex[0], hex[1], 0 },
						NULL, 16);
		if (setxattr(argv[1], argv[2], value, size, 0))
			err(1, "cannot set %s", argv[2]);
		return 0;
	}
	if (argc != 3)
		errx(2, "usage: xattr FILE NAME [HEX]");
	size = getxattr(argv[1], argv[2], value, sizeof(value));
	if (size < 0)
		err(1, "cannot get %s", argv[2]);
	for (ssize_t i = 0; i < size; i++)
		printf("%02x", value[i]);
	return 0;
}
