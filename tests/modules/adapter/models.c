// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The imitated adapters. A limit that only firmware knows is a typical one. */
#include <linux/sizes.h>

#include "adapter.h"

#define ROCE_V2 (RDMA_CORE_CAP_PROT_ROCE_UDP_ENCAP | RDMA_CORE_CAP_ETH_AH)
#define ROCE_V1_AND_V2 (ROCE_V2 | RDMA_CORE_CAP_PROT_ROCE)
#define FROM_4K (~(u64)(SZ_4K - 1))

#define MLX5_HABITS                                                  \
	(ADAPTER_USER_MR | ADAPTER_CACHES_KEYS | ADAPTER_ON_DEMAND | \
	 ADAPTER_ATOMICS | ADAPTER_GAPS)

const struct adapter_model adapter_mlx5 = {
	.name = "mlx5",
	.driver_id = RDMA_DRIVER_MLX5,
	.port_caps = ROCE_V1_AND_V2,
	.habits = MLX5_HABITS,
	.fast_pages = 65536,
	.page_sizes = FROM_4K,
};

const struct adapter_model adapter_mlx5_ib = {
	.name = "mlx5 on InfiniBand",
	.driver_id = RDMA_DRIVER_MLX5,
	.port_caps = RDMA_CORE_CAP_PROT_IB,
	.habits = MLX5_HABITS,
	.fast_pages = 65536,
	.page_sizes = FROM_4K,
};

const struct adapter_model adapter_irdma = {
	.name = "irdma",
	.driver_id = RDMA_DRIVER_IRDMA,
	.port_caps = ROCE_V2,
	.habits = ADAPTER_FLAT_512,
	.fast_pages = 262144,
	.page_sizes = SZ_4K | SZ_2M | SZ_1G,
};

const struct adapter_model adapter_irdma_iwarp = {
	.name = "irdma on iWARP",
	.driver_id = RDMA_DRIVER_IRDMA,
	.port_caps = RDMA_CORE_CAP_PROT_IWARP,
	.habits = ADAPTER_FLAT_512,
	.fast_pages = 262144,
	.page_sizes = SZ_4K | SZ_2M | SZ_1G,
};

/*
 * The guest has only 4 KiB pages. This stands for irdma under a kernel with
 * larger ones: the adapter lacks PAGE_SIZE, and has a smaller size.
 */
const struct adapter_model adapter_irdma_small_pages = {
	.name = "irdma with small pages",
	.driver_id = RDMA_DRIVER_IRDMA,
	.port_caps = ROCE_V2,
	.habits = ADAPTER_FLAT_512,
	.fast_pages = 262144,
	.page_sizes = SZ_512 | SZ_1K | SZ_2M | SZ_1G,
};

const struct adapter_model adapter_bnxt_re = {
	.name = "bnxt_re",
	.driver_id = RDMA_DRIVER_BNXT_RE,
	.port_caps = ROCE_V1_AND_V2,
	.habits = ADAPTER_USER_MR | ADAPTER_HIDES_RKEY | ADAPTER_ATOMICS |
		  ADAPTER_OVERFILLS,
	.fast_pages = 512,
	.page_sizes = GENMASK_ULL(30, 12),
};

#define HNS_HABITS (ADAPTER_ATOMICS | ADAPTER_MAP_SLEEPS | ADAPTER_NO_LOCAL_INV)

const struct adapter_model adapter_hns = {
	.name = "hns",
	.driver_id = RDMA_DRIVER_HNS,
	.port_caps = ROCE_V1_AND_V2,
	.habits = HNS_HABITS,
	.fast_pages = 512,
	.page_sizes = GENMASK_ULL(27, 12),
};

const struct adapter_model adapter_hip08 = {
	.name = "hns on HIP08",
	.driver_id = RDMA_DRIVER_HNS,
	.port_caps = ROCE_V1_AND_V2,
	.habits = HNS_HABITS,
	.page_sizes = GENMASK_ULL(27, 12),
};

/* Some drivers leave page_size_cap unset. */
const struct adapter_model adapter_unknown = {
	.name = "an unknown driver",
	.driver_id = RDMA_DRIVER_UNKNOWN,
	.port_caps = ROCE_V2,
	.fast_pages = 256,
};
