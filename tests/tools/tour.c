// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * tour NAME: under the process name NAME, take an object of every kind through
 * its life, for a tracer to see. Prints its domain, its port and its rkey.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../selftests/lib/buffer.h"
#include "../selftests/lib/check.h"
#include "../selftests/lib/listing.h"
#include "../selftests/lib/pair.h"
#include "../selftests/lib/raw.h"

static void *must(void *object)
{
	if (!object)
		fatal("%s", rdmareg_last_error());
	return object;
}

static bool has_expired(const void *addr)
{
	return listing_region_at(listing_take(), addr)->info.region.state &
	       RDMAREG_REGION_EXPIRED;
}

static void tour_regions(struct pair *pair)
{
	uint8_t *buf = buffer_new(3 * PAGE, 1);
	struct rdmareg_region *parent, *brief;
	struct key key;
	uint64_t word;

	parent =
		must(rdmareg_region_create(pair->owner, buf, 5000,
					   ACCESS_RW | RDMAREG_ACCESS_MW_BIND));
	must(rdmareg_window_create(parent, 8, 100, ACCESS_READ));
	brief = must(rdmareg_region_create(pair->owner, buf + 2 * PAGE, 200,
					   ACCESS_READ));
	key = key_of(parent);
	printf("%" PRIu32 " %u %" PRIx32 "\n",
	       listing_region_at(listing_take(), buf)->domain,
	       ntohs(pair->listening_at.in.sin_port), key.rkey);

	if (rdmareg_region_set_deadline(brief, 1) ||
	    !eventually(has_expired(buf + 2 * PAGE)) ||
	    rdmareg_domain_revoke(pair->owner))
		fatal("cannot revoke");
	if (rdmareg_window_create(parent, 4000, 2000, ACCESS_READ) ||
	    !rdmareg_conn_fetch_add(pair->peer_conn, key.iova, key.rkey, 1,
				    &word, TIMEOUT_MS))
		fatal("what should fail did not");
}

static void tour_address(struct pair *pair)
{
	struct rdmareg_resolve_attr route = {};
	struct rdmareg_address_info info;
	struct rdmareg_address *address;
	union ip_address ip = ip_parse("2001:db8:70::2", 0);

	if (!rig_run("ip address add 2001:db8:70::2/64 dev %s nodad",
		     rig_netdev()))
		fatal("cannot add an IP address");
	/* Its GID comes a moment later. */
	eventually((address = rdmareg_address_resolve(pair->owner, &ip.sa,
						      &route, TIMEOUT_MS)));
	must(address);
	if (!rig_run("ip address delete 2001:db8:70::2/64 dev %s",
		     rig_netdev()) ||
	    !eventually(!rdmareg_address_query(address, &info, sizeof(info)) &&
			(info.state & RDMAREG_ADDRESS_STALE)))
		fatal("the address is not stale");
}

static void tour_span(void)
{
	struct rdmareg_driver *driver;

	driver = must(rdmareg_driver_open(TEST_ATTACH_POINT));
	must(rdmareg_span_attach(driver, buffer_new(PAGE, 1), 300));
}

static void tour_watch(void)
{
	void *page = buffer_new(PAGE, 1);
	int fd = raw_open_watch();
	struct call call;

	call_init(&call, RDMAREG_IOC_WATCH_TABLE, 0);
	call.watch_table.slots = 8;
	call_must(fd, &call);
	call_init(&call, RDMAREG_IOC_WATCH, 0);
	call.watch.addr = (uintptr_t)page;
	call.watch.length = PAGE;
	call.watch.slot = 5;
	call_must(fd, &call);
	call_init(&call, RDMAREG_IOC_WATCH_RECORD, 0);
	call.frames.slot = 5;
	call_must(fd, &call);
	buffer_free(page, PAGE);
	call.nr = RDMAREG_IOC_WATCH_CHECK;
	call_must(fd, &call);
	close(fd);
}

int main(int argc, char **argv)
{
	struct pair pair;

	if (argc < 2 || prctl(PR_SET_NAME, argv[1]) || !pair_open(&pair))
		fatal("cannot start");
	/* The tracer's own column of names is not ours to escape. */
	prctl(PR_SET_NAME, "tour");
	tour_regions(&pair);
	must(rdmareg_dgram_open(pair.owner, NULL));
	tour_address(&pair);
	tour_watch();
	rig_publish(true);
	tour_span();
	rig_publish(false);
	return EXIT_SUCCESS;
}
