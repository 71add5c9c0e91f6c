// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One verified write and read of the disk. */
#include <string.h>
#include <unistd.h>

#include "../../selftests/lib/buffer.h"
#include "../../selftests/lib/check.h"
#include "../../selftests/lib/disk.h"
#include "../../selftests/lib/target.h"
#include "scribe.h"

#define LENGTH (3 * PAGE)

bool scribe_verifies(int fd, unsigned int seed)
{
	struct rdmareg_driver *driver = rdmareg_driver_open(disk.name);
	uint8_t *buf = buffer_new(LENGTH, seed);
	struct rdmareg_span *span = NULL;
	bool ok;

	if (seed % 2 && driver)
		span = rdmareg_span_attach(driver, buf, LENGTH);
	ok = pwrite(fd, buf, LENGTH, 0) == LENGTH;
	if (ok && !device_holds(TARGET_RAM, LENGTH, 0, seed))
		fatal("the target lacks an acknowledged write");
	memset(buf, 0, LENGTH);
	ok = ok && pread(fd, buf, LENGTH, 0) == LENGTH;
	if (ok && !pattern_matches(buf, LENGTH, seed))
		fatal("a read gave wrong bytes");

	rdmareg_span_detach(span);
	rdmareg_driver_close(driver);
	buffer_free(buf, LENGTH);
	return ok;
}
