// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * held: print what is held in the guest.
 * held COUNTS: fail unless that comes back to what was printed.
 */
#include <stdio.h>

#include "../selftests/lib/check.h"
#include "../selftests/lib/held.h"

int main(int argc, char **argv)
{
	struct held held;

	if (argc < 2) {
		held = held_now();
		printf("%ld %ld %ld %ld\n", held.pins, held.pds, held.mrs,
		       held.qps);
		return 0;
	}
	if (sscanf(argv[1], "%ld %ld %ld %ld", &held.pins, &held.pds, &held.mrs,
		   &held.qps) != 4)
		fatal("'%s' is not four counts", argv[1]);
	return !held_returns_to(&held);
}
