// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The module's parameters, and its files in debugfs. */
#include <linux/debugfs.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <linux/seq_file.h>

#include "host.h"

#include "compat.h"

#define RRNVME_DAY (24 * 60 * 60)

static char *traddr;
module_param(traddr, charp, 0444);
MODULE_PARM_DESC(traddr, "The target's IPv4 or IPv6 address");

static unsigned int trsvcid;
module_param(trsvcid, uint, 0444);
MODULE_PARM_DESC(trsvcid, "The target's port");

static char *nqn;
module_param(nqn, charp, 0444);
MODULE_PARM_DESC(nqn, "The subsystem's NQN");

/* The default is not known until the module is loaded. */
static unsigned int queues = UINT_MAX;
module_param(queues, uint, 0444);
MODULE_PARM_DESC(queues, "I/O queues (default: one for each online CPU)");

static unsigned int depth = 64;
module_param(depth, uint, 0444);
MODULE_PARM_DESC(depth, "Requests in flight on each queue (default: 64)");

static bool remote_inv = true;
module_param(remote_inv, bool, 0444);
MODULE_PARM_DESC(remote_inv, "Ask the target to invalidate keys (default: Y)");

static unsigned int io_timeout = 30;
module_param(io_timeout, uint, 0444);
MODULE_PARM_DESC(io_timeout, "Seconds to wait for a reply (default: 30)");

static unsigned int reconnect_delay = 1000;
module_param(reconnect_delay, uint, 0444);
MODULE_PARM_DESC(reconnect_delay,
		 "Milliseconds before each attempt to reconnect (default: 1000)");

static unsigned int loss_timeout = 600;
module_param(loss_timeout, uint, 0444);
MODULE_PARM_DESC(loss_timeout,
		 "Seconds that I/O waits for a lost target (default: 600)");

static struct rrnvme_ctrl *controller;
static struct dentry *debug_dir;

static bool __init rrnvme_in_range(const char *name, unsigned int value,
				   unsigned int min, unsigned int max)
{
	if (value >= min && value <= max)
		return true;
	pr_err("%s must be from %u to %u, not %u\n", name, min, max, value);
	return false;
}

static bool __init rrnvme_parse_target(struct sockaddr_storage *target)
{
	char port[sizeof("65535")];

	if (!traddr) {
		pr_err("traddr is required\n");
		return false;
	}
	if (!rrnvme_in_range("trsvcid", trsvcid, 1, U16_MAX))
		return false;
	snprintf(port, sizeof(port), "%hu", (u16)trsvcid);
	if (inet_pton_with_scope(&init_net, AF_UNSPEC, traddr, port, target) ||
	    rdmareg_inet_addr_is_any(target)) {
		pr_err("traddr must be a host's IP address, not \"%*pE\"\n",
		       (int)strnlen(traddr, INET6_ADDRSTRLEN), traddr);
		return false;
	}
	return true;
}

static bool __init rrnvme_parse(struct rrnvme_options *opts)
{
	if (!rrnvme_parse_target(&opts->target))
		return false;
	if (!nqn || !*nqn || strlen(nqn) > NVMF_NQN_SIZE) {
		pr_err("nqn is required, and may have up to %u bytes\n",
		       NVMF_NQN_SIZE);
		return false;
	}
	if (queues == UINT_MAX)
		queues = num_online_cpus();
	if (!rrnvme_in_range("queues", queues, 1, U16_MAX) ||
	    !rrnvme_in_range("depth", depth, 1, RRNVME_TAGS) ||
	    !rrnvme_in_range("io_timeout", io_timeout, 1, RRNVME_DAY) ||
	    !rrnvme_in_range("reconnect_delay", reconnect_delay, 1,
			     RRNVME_DAY * MSEC_PER_SEC) ||
	    !rrnvme_in_range("loss_timeout", loss_timeout, 0, RRNVME_DAY))
		return false;

	opts->nqn = nqn;
	/* The block layer would leave any more unused. */
	opts->queues = min(queues, nr_cpu_ids);
	opts->depth = depth;
	opts->remote_inv = remote_inv;
	opts->io_timeout = io_timeout * HZ;
	opts->reconnect_delay = msecs_to_jiffies(reconnect_delay);
	opts->loss_timeout = loss_timeout * HZ;
	return true;
}

static int rrnvme_state_show(struct seq_file *file, void *unused)
{
	static const char *const names[] = {
		[RRNVME_CONNECTING] = "connecting",
		[RRNVME_LIVE] = "live",
		[RRNVME_RECONNECTING] = "reconnecting",
		[RRNVME_LOST] = "lost",
	};

	seq_printf(file, "%s\n", names[READ_ONCE(controller->state)]);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(rrnvme_state);

static int rrnvme_fail_qp_set(void *unused, u64 value)
{
	return value == 1 ? rrnvme_ctrl_break_qp(controller) : -EINVAL;
}
DEFINE_DEBUGFS_ATTRIBUTE(rrnvme_fail_qp_fops, NULL, rrnvme_fail_qp_set,
			 "%llu\n");

static int __init rrnvme_init(void)
{
	struct rrnvme_options opts = {};

	if (!rrnvme_parse(&opts))
		return -EINVAL;
	controller = rrnvme_ctrl_create(&opts);
	if (IS_ERR(controller))
		return PTR_ERR(controller);

	debug_dir = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("state", 0444, debug_dir, NULL, &rrnvme_state_fops);
	debugfs_create_u32("reconnects", 0444, debug_dir,
			   &controller->reconnects);
	debugfs_create_file_unsafe("fail_qp", 0200, debug_dir, NULL,
				   &rrnvme_fail_qp_fops);
	return 0;
}
module_init(rrnvme_init);

static void __exit rrnvme_exit(void)
{
	debugfs_remove(debug_dir);
	rrnvme_ctrl_destroy(controller);
}
module_exit(rrnvme_exit);

MODULE_DESCRIPTION("Sample NVMe over Fabrics host on rdmareg");
MODULE_LICENSE("Dual BSD/GPL");
