// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A cached AH compared with creating one, in the kernel and in a process. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <infiniband/verbs.h>
#include <rdmareg.h>

#include "../modules/bench/abi.h"
#include "lib/command.h"
#include "lib/report.h"
#include "lib/setup.h"

#define KERNEL_TARGET 0.1
#define LIBRARY_TARGET 0.5
#define OTHERS 1000
#define SAMPLES 21
#define TIMEOUT_MS 1000

/* The device's own IP address of one family. */
struct target {
	const char *name;
	struct rdmareg_domain *domain;
	struct ibv_pd *pd;
	union {
		struct sockaddr sa;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
	} ip;
	struct rdmareg_address_attr attr;
	struct ibv_ah_attr ah_attr;
};

static int device = -1;

static void put(struct rdmareg_address *address)
{
	if (!address || rdmareg_address_put(address))
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
}

static void by_attr(void *context)
{
	struct target *target = context;

	put(rdmareg_address_create(target->domain, &target->attr, TIMEOUT_MS));
}

static void by_ip(void *context)
{
	struct target *target = context;

	put(rdmareg_address_resolve(target->domain, &target->ip.sa, NULL,
				    TIMEOUT_MS));
}

static void by_verbs(void *context)
{
	struct target *target = context;
	struct ibv_ah *ah = ibv_create_ah(target->pd, &target->ah_attr);

	if (!ah || ibv_destroy_ah(ah))
		err(EXIT_FAILURE, "ibv_create_ah or ibv_destroy_ah");
}

static struct ibv_pd *open_pd(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;
	struct ibv_pd *pd;

	for (size_t i = 0; devices && devices[i] && !context; i++)
		if (!strcmp(ibv_get_device_name(devices[i]), name))
			context = ibv_open_device(devices[i]);
	pd = context ? ibv_alloc_pd(context) : NULL;
	if (!pd)
		err(EXIT_FAILURE, "libibverbs cannot open %s", name);
	ibv_free_device_list(devices);
	return pd;
}

static struct target target_open(const char *name, const char *ip)
{
	const char *rdma_device = bench_env("RDMAREG_TEST_DEV");
	struct target target = { .name = name, .pd = open_pd(rdma_device) };
	struct rdmareg_address *address = NULL;
	struct rdmareg_address_info info;

	if (inet_pton(AF_INET, ip, &target.ip.in.sin_addr) == 1)
		target.ip.sa.sa_family = AF_INET;
	else if (inet_pton(AF_INET6, ip, &target.ip.in6.sin6_addr) == 1)
		target.ip.sa.sa_family = AF_INET6;
	target.domain = rdmareg_domain_open(rdma_device);
	if (target.domain)
		address = rdmareg_address_resolve(target.domain, &target.ip.sa,
						  NULL, TIMEOUT_MS);
	if (!address || rdmareg_address_query(address, &info, sizeof(info)))
		errx(EXIT_FAILURE, "%s", rdmareg_last_error());
	put(address);

	target.attr = info.attr;
	for (target.attr.flow_label = OTHERS; target.attr.flow_label;
	     target.attr.flow_label--)
		by_attr(&target);
	target.ah_attr = (struct ibv_ah_attr){
		.grh.sgid_index = info.attr.sgid_index,
		.grh.hop_limit = info.attr.hop_limit,
		.is_global = 1,
		.port_num = info.attr.port,
	};
	memcpy(target.ah_attr.grh.dgid.raw, info.attr.dgid,
	       sizeof(info.attr.dgid));
	return target;
}

static double kernel_cost(const struct target *target,
			  enum bench_address_way way)
{
	struct bench_address job = { .way = way,
				     .gid_index = target->attr.sgid_index,
				     .others = OTHERS };
	double costs[SAMPLES];

	for (size_t i = 0; i < SAMPLES; i++) {
		if (ioctl(device, BENCH_ADDRESS, &job))
			err(EXIT_FAILURE, "addresses by way %d", way);
		costs[i] = (double)job.calls / BENCH_MAX_DEPTH;
		job.others = 0;
	}
	return bench_median(costs, SAMPLES);
}

static void compare_in_kernel(const struct target *target)
{
	static const char *const ways[] = {
		[BENCH_ADDRESS_BY_ATTR] = "attributes",
		[BENCH_ADDRESS_BY_IP] = "IP address",
		[BENCH_ADDRESS_REPLY] = "reply",
	};
	double peer = kernel_cost(target, BENCH_ADDRESS_UNCACHED);

	for (size_t way = 0; way < ARRAY_SIZE(ways); way++)
		bench_row(bench_text("%s, %s", target->name, ways[way]),
			  kernel_cost(target, way), peer, KERNEL_TARGET);
	bench_row(bench_text("%s, MAC known", target->name),
		  kernel_cost(target, BENCH_ADDRESS_BY_ATTR),
		  kernel_cost(target, BENCH_ADDRESS_UNRESOLVED),
		  BENCH_NO_TARGET);
}

static void compare_libraries(struct target *target)
{
	const struct bench_side sides[] = {
		{ by_attr, target },
		{ by_ip, target },
		{ by_verbs, target },
	};
	struct bench_cost costs[ARRAY_SIZE(sides)];

	bench_measure(sides, costs, ARRAY_SIZE(sides), 301);
	bench_cost_rows(bench_text("%s, attributes", target->name), &costs[0],
			&costs[2], LIBRARY_TARGET);
	bench_cost_rows(bench_text("%s, IP address", target->name), &costs[1],
			&costs[2], LIBRARY_TARGET);
}

static void unload(void)
{
	close(device);
	bench_command("rmmod", BENCH_DEVICE);
}

int main(void)
{
	struct target targets[] = {
		target_open("IPv4", bench_env("RDMAREG_TEST_IP")),
		target_open("IPv6", bench_env("RDMAREG_TEST_IP6")),
	};

	bench_command("insmod", bench_module(BENCH_DEVICE),
		      bench_text("device=%s", bench_env("RDMAREG_TEST_DEV")));
	atexit(unload);
	device = open("/dev/" BENCH_DEVICE, O_RDWR | O_CLOEXEC);
	if (device < 0)
		err(EXIT_FAILURE, "/dev/" BENCH_DEVICE);

	bench_table("An address in the kernel: get plus put", bench_unit(),
		    "cached", "ib_core");
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		compare_in_kernel(&targets[i]);
	bench_table("An address in a process: get plus put", bench_unit(),
		    "rdmareg", "libibverbs");
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		compare_libraries(&targets[i]);
	return 0;
}
