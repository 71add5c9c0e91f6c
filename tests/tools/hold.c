// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * hold NAME [EXTRA]: under the process name NAME, hold an object of every kind,
 * and EXTRA more regions, until killed. Prints what a listing should show.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../selftests/lib/buffer.h"
#include "../selftests/lib/check.h"
#include "../selftests/lib/pair.h"

static void *must(void *object)
{
	if (!object)
		fatal("%s", rdmareg_last_error());
	return object;
}

int main(int argc, char **argv)
{
	struct rdmareg_endpoint_attr attr = { .size = sizeof(attr),
					      .qkey = 0x1234 };
	struct rdmareg_resolve_attr route = { .hop_limit = 7,
					      .traffic_class = 32 };
	union ip_address ip = rig_ip(AF_INET, 0);
	uint8_t *buf = buffer_new(2 * PAGE, 1);
	struct rdmareg_region *live, *dead;
	struct pair pair;

	if (argc < 2 || prctl(PR_SET_NAME, argv[1]) || !pair_open(&pair))
		fatal("cannot start");
	live = must(rdmareg_region_create(pair.owner, buf, 5000, ACCESS_RW));
	dead = must(rdmareg_region_create(pair.owner, buf, 100, ACCESS_READ));
	if (!call_succeeded(rdmareg_region_revoke(dead)))
		return EXIT_FAILURE;
	must(rdmareg_address_resolve(pair.owner, &ip.sa, &route, TIMEOUT_MS));
	must(rdmareg_dgram_open(pair.owner, &attr));
	for (long n = argc > 2 ? strtol(argv[2], NULL, 10) : 0; n > 0; n--)
		must(rdmareg_region_create(pair.peer, buf, n, 0));

	printf("%p 0x%" PRIx32 " %u\n", buf, rdmareg_region_rkey(live),
	       ntohs(pair.listening_at.in.sin_port));
	fflush(stdout);
	pause();
	return EXIT_SUCCESS;
}
