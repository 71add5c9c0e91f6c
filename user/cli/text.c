// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Formats values for output. No state. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <rdmareg.h>

#include "../../common/causes.h"
#include "../../common/ip-text.h"
#include "text.h"

void put_escaped(FILE *stream, const char *text)
{
	for (; *text; text++) {
		unsigned char c = *text;

		if (c < ' ' || c > '~' || strchr("\\\"'", c))
			fprintf(stream, "\\x%02x", c);
		else
			fputc(c, stream);
	}
}

const char *transport_name(unsigned int transport)
{
	switch (transport) {
	case RDMAREG_TRANSPORT_IB:
		return "ib";
	case RDMAREG_TRANSPORT_ROCE:
		return "roce";
	case RDMAREG_TRANSPORT_IWARP:
		return "iwarp";
	default:
		return "other";
	}
}

const char *dma_name(unsigned int dma)
{
	switch (dma) {
	case RDMAREG_DMA_VIRTUAL:
		return "virtual";
	case RDMAREG_DMA_DIRECT:
		return "direct";
	case RDMAREG_DMA_IOMMU:
		return "iommu";
	case RDMAREG_DMA_BOUNCED:
		return "bounced";
	case RDMAREG_DMA_NONCOHERENT:
		return "noncoherent";
	default:
		return "unknown";
	}
}

const char *gid_type_name(unsigned int type)
{
	switch (type) {
	case RDMAREG_GID_IB:
		return "ib";
	case RDMAREG_GID_ROCE_V1:
		return "roce-v1";
	case RDMAREG_GID_ROCE_V2:
		return "roce-v2";
	default:
		return "other";
	}
}

struct text device_flags_text(unsigned int flags)
{
	static const struct {
		unsigned int flag;
		const char *name;
	} names[] = {
		{ RDMAREG_DEVICE_ATOMICS, "atomics" },
		{ RDMAREG_DEVICE_ON_DEMAND, "on-demand" },
		{ RDMAREG_DEVICE_USER_MR, "user-mr" },
		{ RDMAREG_DEVICE_NEEDS_QP, "needs-qp" },
	};
	struct text out = {};
	size_t len = 0;

	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		if (flags & names[i].flag)
			len += snprintf(out.s + len, sizeof(out.s) - len,
					"%s%s", len ? "," : "", names[i].name);
	return out;
}

struct text access_text(unsigned int access)
{
	struct text out;

	rdmareg_access_format(access, out.s, sizeof(out.s));
	return out;
}

struct text gid_text(const uint8_t gid[16])
{
	struct text out;

	inet_ntop(AF_INET6, gid, out.s, sizeof(out.s));
	return out;
}

struct text mac_text(const uint8_t mac[6])
{
	struct text out;

	snprintf(out.s, sizeof(out.s), "%02x:%02x:%02x:%02x:%02x:%02x", mac[0],
		 mac[1], mac[2], mac[3], mac[4], mac[5]);
	return out;
}

struct text sockaddr_text(const struct rdmareg_sockaddr *addr)
{
	struct text out = {};

	rdmareg_ip_text(addr, out.s, sizeof(out.s));
	return out;
}

const char *no_device_advice(void)
{
	return rdmareg_causes[RDMAREG_CAUSE_NO_DEVICE].text;
}
