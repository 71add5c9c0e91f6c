// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Read the start of a disk into a buffer that its driver registers only once. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rdmareg.h>

#define BLOCK ((size_t)64 << 10)
#define BLOCKS 16

int main(int argc, char **argv)
{
	struct rdmareg_driver *driver;
	struct rdmareg_span_info info;
	struct rdmareg_span *span;
	char *buffer;
	int disk;

	if (argc != 3)
		errx(2, "usage: direct-io ATTACH-POINT DISK");
	disk = open(argv[2], O_RDONLY | O_DIRECT);
	if (disk < 0)
		err(1, "cannot open %s", argv[2]);
	buffer = aligned_alloc(BLOCK, BLOCKS * BLOCK);
	if (!buffer)
		err(1, "cannot allocate a buffer");

	driver = rdmareg_driver_open(argv[1]);
	span = driver ? rdmareg_span_attach(driver, buffer, BLOCKS * BLOCK) :
			NULL;
	if (!span)
		errx(1, "%s", rdmareg_last_error());

	/* The reads are ordinary ones. The driver recognises their pages. */
	for (size_t at = 0; at < BLOCKS * BLOCK; at += BLOCK) {
		ssize_t got = pread(disk, buffer + at, BLOCK, (off_t)at);

		if (got < 0)
			err(1, "cannot read %s", argv[2]);
		if ((size_t)got != BLOCK)
			errx(1, "%s is too small", argv[2]);
	}

	if (rdmareg_span_query(span, &info, sizeof(info)))
		errx(1, "%s", rdmareg_last_error());
	printf("%d reads, %llu with no registration\n", BLOCKS, info.hits);

	rdmareg_span_detach(span);
	rdmareg_driver_close(driver);
	free(buffer);
	return 0;
}
