/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the tests of addresses share. */
#ifndef SELFTESTS_ADDRESSES_H
#define SELFTESTS_ADDRESSES_H

#include "fixtures.h"
#include "listing.h"

#define QKEY 0x1234
#define ROUTE_HOP_LIMIT 64

static inline void gid_of(const union ip_address *ip, uint8_t gid[16])
{
	if (ip->sa.sa_family == AF_INET6) {
		memcpy(gid, &ip->in6.sin6_addr, 16);
	} else {
		memcpy(gid, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
		memcpy(gid + 12, &ip->in.sin_addr, 4);
	}
}

static inline bool is_gid_of(const uint8_t gid[16], const union ip_address *ip)
{
	uint8_t expected[16];

	gid_of(ip, expected);
	return !memcmp(gid, expected, sizeof(expected));
}

/* -1 if the address has no GID. */
static inline int gid_index(struct rdmareg_domain *domain,
			    const union ip_address *ip)
{
	struct rdmareg_gid_info *gids;
	int count = rdmareg_list_gids(domain, &gids, sizeof(*gids)), index = -1;

	if (count < 0)
		fatal("%s", rdmareg_last_error());
	for (int i = 0; i < count; i++)
		if (is_gid_of(gids[i].gid, ip))
			index = gids[i].index;
	free(gids);
	return index;
}

static inline struct rdmareg_dgram *open_dgram(struct rdmareg_domain *domain)
{
	struct rdmareg_endpoint_attr attr = { .size = sizeof(attr),
					      .qkey = QKEY };
	struct rdmareg_dgram *dgram = rdmareg_dgram_open(domain, &attr);

	if (!dgram)
		fatal("%s", rdmareg_last_error());
	return dgram;
}

static inline uint32_t qpn_of(struct rdmareg_dgram *dgram)
{
	struct rdmareg_endpoint_info info;

	if (rdmareg_dgram_query(dgram, &info, sizeof(info)))
		fatal("%s", rdmareg_last_error());
	return info.qpn;
}

/* Also takes the result of a constructor that must not have failed. */
static inline struct rdmareg_address_info
info_of(struct rdmareg_address *address)
{
	struct rdmareg_address_info info;

	if (!address || rdmareg_address_query(address, &info, sizeof(info)))
		fatal("%s", rdmareg_last_error());
	return info;
}

static inline bool arrives(struct rdmareg_dgram *from,
			   struct rdmareg_address *address,
			   struct rdmareg_dgram *to,
			   struct rdmareg_sender *sender)
{
	static unsigned int seed;
	uint8_t sent[100], received[sizeof(sent)];

	pattern_fill(sent, sizeof(sent), ++seed);
	return call_succeeded(address ? 0 : -errno) &&
	       call_succeeded(rdmareg_dgram_send(from, address, qpn_of(to),
						 QKEY, sent, sizeof(sent),
						 TIMEOUT_MS)) &&
	       rdmareg_dgram_receive(to, received, sizeof(received), sender,
				     TIMEOUT_MS) == sizeof(sent) &&
	       bytes_match(received, sent, sizeof(sent));
}

static inline bool is_stale(struct rdmareg_address *address)
{
	return info_of(address).state & RDMAREG_ADDRESS_STALE;
}

/* A NULL @src leaves the source to the route. */
static inline struct rdmareg_address *resolve(struct rdmareg_domain *domain,
					      const union ip_address *src,
					      const union ip_address *dst)
{
	struct rdmareg_resolve_attr attr = {};

	if (src)
		memcpy(&attr.src, src, sizeof(*src));
	return rdmareg_address_resolve(domain, &dst->sa, &attr, TIMEOUT_MS);
}

/* Counts the idle AHs that the caller can see; with @dst, only those to it. */
static inline int idle_addresses(const union ip_address *dst)
{
	struct listing listing = listing_take();
	int count = 0;

	for (int i = 0; i < listing.count; i++) {
		const struct rdmareg_entry *entry = &listing.entries[i];

		count += entry->type == RDMAREG_TYPE_ADDRESS &&
			 !entry->info.address.holders &&
			 (!dst ||
			  is_gid_of(entry->info.address.attr.dgid, dst));
	}
	return count;
}

#endif
