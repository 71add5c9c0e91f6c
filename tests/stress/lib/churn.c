// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The user program that runs while devices, modules and processes go. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include <rdmareg-cache.h>

#include "../../selftests/lib/buffer.h"
#include "../../selftests/lib/check.h"
#include "../../selftests/lib/pair.h"
#include "../../selftests/lib/process.h"
#include "churn.h"
#include "race.h"

#define LENGTH (2 * PAGE)
#define QKEY 0x11
#define HOUR_MS 3600000
#define REST_US 20000
#define RETRY_US 300000

struct lap {
	struct churn *churn;
	uint8_t *lent, *local;
	unsigned int seed;

	struct rdmareg_domain *domain;
	struct rdmareg_listener *listener;
	struct rdmareg_conn *near, *far;
	struct rdmareg_region *parent, *window, *region;
	struct rdmareg_cache *cache;
	struct rdmareg_dgram *dgram;
	struct rdmareg_address *address;
};

static const struct rdmareg_endpoint_attr small = {
	.size = sizeof(small),
	.queue = { .depth = 2, .receive_depth = 1 },
};

static int made(const void *object)
{
	return object ? 0 : -errno;
}

static void enter(struct churn *churn, enum churn_step step)
{
	int awaited = step;

	churn->step = step;
	if (atomic_compare_exchange_strong(&churn->awaited, &awaited, -1))
		sem_post(&churn->reached);
}

static void compare(const void *buf, size_t length, unsigned int seed)
{
	if (!pattern_matches(buf, length, seed))
		_exit(EXIT_FAILURE);
}

static int open_domain(struct lap *lap)
{
	lap->domain = rdmareg_domain_open(rig_device());
	return made(lap->domain);
}

static void *accept_far(void *arg)
{
	struct lap *lap = arg;

	lap->far = rdmareg_conn_accept(lap->domain, lap->listener, &small,
				       RACE_PATIENCE_MS);
	return NULL;
}

static int connect_ends(struct lap *lap)
{
	union ip_address ip = rig_ip(AF_INET, 0);
	struct rdmareg_endpoint_info info;
	pthread_t thread;
	int ret;

	lap->listener = rdmareg_listener_open(&ip.sa, NULL);
	ret = made(lap->listener) ?:
				    rdmareg_listener_query(lap->listener, &info,
							   sizeof(info));
	if (ret)
		return ret;
	memcpy(&ip, &info.local, sizeof(ip));

	if (pthread_create(&thread, NULL, accept_far, lap))
		fatal("cannot start a thread");
	lap->near = rdmareg_conn_connect(lap->domain, &ip.sa, &small,
					 RACE_PATIENCE_MS);
	ret = made(lap->near);
	if (ret)
		rdmareg_listener_shutdown(lap->listener);
	pthread_join(thread, NULL);
	return ret;
}

static int watch_buffer(struct lap *lap)
{
	struct rdmareg_cache_attr attr = { .size = sizeof(attr),
					   .max_entries = 4 };
	struct rdmareg_lease lease;
	int ret;

	lap->cache = rdmareg_cache_create(lap->domain, &attr);
	if (!lap->cache)
		return -errno;
	ret = rdmareg_cache_get(lap->cache, lap->local, LENGTH,
				RDMAREG_ACCESS_LOCAL_WRITE, &lease);
	return ret ?: rdmareg_cache_put(lap->cache, &lease);
}

static int register_memory(struct lap *lap)
{
	int ret;

	lap->parent = rdmareg_region_create(lap->domain, lap->lent, LENGTH,
					    RDMAREG_ACCESS_LOCAL_WRITE |
						    RDMAREG_ACCESS_MW_BIND);
	if (!lap->parent)
		return -errno;
	lap->window = rdmareg_window_create(lap->parent, 0, LENGTH, ACCESS_RW);
	if (!lap->window)
		return -errno;
	lap->region = rdmareg_region_create(lap->domain, lap->local, LENGTH,
					    RDMAREG_ACCESS_LOCAL_WRITE);
	if (!lap->region)
		return -errno;
	ret = rdmareg_region_set_deadline(lap->parent, HOUR_MS);
	return ret ?: watch_buffer(lap);
}

static int transfer(struct lap *lap)
{
	struct key key = key_of(lap->window);
	int ret;

	pattern_fill(lap->local, LENGTH, lap->seed);
	ret = rdmareg_conn_write(lap->near, lap->region, 0, LENGTH, key.iova,
				 key.rkey, RACE_PATIENCE_MS);
	if (ret)
		return ret;
	compare(lap->lent, LENGTH, lap->seed);

	memset(lap->local, 0, LENGTH);
	ret = rdmareg_conn_read(lap->near, lap->region, 0, LENGTH, key.iova,
				key.rkey, RACE_PATIENCE_MS);
	if (!ret)
		compare(lap->local, LENGTH, lap->seed);
	return ret;
}

static int send_datagram(struct lap *lap)
{
	struct rdmareg_endpoint_attr attr = small;
	union ip_address ip = rig_ip(AF_INET, 0);
	struct rdmareg_endpoint_info info;
	uint8_t message[64] = {};
	int ret;

	attr.qkey = QKEY;
	lap->dgram = rdmareg_dgram_open(lap->domain, &attr);
	ret = made(lap->dgram) ?:
		      rdmareg_dgram_query(lap->dgram, &info, sizeof(info));
	if (ret)
		return ret;
	lap->address = rdmareg_address_resolve(lap->domain, &ip.sa, NULL,
					       RACE_PATIENCE_MS);
	ret = made(lap->address) ?:
		      rdmareg_dgram_send(lap->dgram, lap->address, info.qpn,
					 QKEY, lap->lent, sizeof(message),
					 RACE_PATIENCE_MS);
	if (!ret)
		ret = rdmareg_dgram_receive(lap->dgram, message,
					    sizeof(message), NULL,
					    RACE_PATIENCE_MS);
	if (ret < 0)
		return ret;
	compare(message, sizeof(message), lap->seed);
	return 0;
}

static void close_all(struct lap *lap)
{
	rdmareg_address_put(lap->address);
	rdmareg_dgram_close(lap->dgram);
	rdmareg_cache_destroy(lap->cache);
	rdmareg_region_put(lap->parent);
	rdmareg_region_put(lap->window);
	rdmareg_region_put(lap->region);
	rdmareg_conn_close(lap->near);
	rdmareg_conn_close(lap->far);
	rdmareg_listener_close(lap->listener);
	rdmareg_domain_close(lap->domain);
}

static void run_lap(struct lap lap)
{
	static int (*const steps[])(struct lap *) = {
		[CHURN_OPEN] = open_domain,
		[CHURN_CONNECT] = connect_ends,
		[CHURN_REGISTER] = register_memory,
		[CHURN_TRANSFER] = transfer,
		[CHURN_DATAGRAM] = send_datagram,
	};
	struct churn *churn = lap.churn;
	unsigned int epoch = churn->epoch;
	int ret = 0;

	for (int step = 0; step < CHURN_CLOSE && !ret; step++) {
		enter(churn, step);
		ret = steps[step](&lap);
	}
	if (ret == -ETIMEDOUT ||
	    (ret && epoch % 2 == 0 && epoch == churn->epoch))
		fatal("in step %d: %s", churn->step, rdmareg_last_error());

	enter(churn, CHURN_CLOSE);
	close_all(&lap);
	if (vm_pin() && !race_await(!vm_pin()))
		fatal("%zu bytes stay pinned after a lap", vm_pin());
	if (!ret)
		churn->laps++;
	else if (lap.domain)
		churn->cut++;
	else /* Leave the CPUs to whoever brings the device back. */
		usleep(RETRY_US);
}

struct churn *churn_start(unsigned int stream)
{
	struct churn *churn = race_shared(sizeof(*churn));
	struct lap lap = { .churn = churn };
	pid_t pid;

	churn->awaited = -1;
	sem_init(&churn->reached, true, 0);
	pid = fork_or_die();
	if (pid) {
		churn->pid = pid;
		return churn;
	}

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	race_seed(stream);
	lap.lent = buffer_reserve(LENGTH);
	lap.local = buffer_reserve(LENGTH);
	for (lap.seed = 1; !churn->stop; lap.seed++) {
		run_lap(lap);
		/* It holds nothing now, so the module can be unloaded. */
		usleep(REST_US / 2 + race_below(REST_US));
	}
	_exit(EXIT_SUCCESS);
}

bool churn_reach(struct churn *churn, enum churn_step step)
{
	struct timespec until;

	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_sec += RACE_PATIENCE_MS / 1000;
	churn->awaited = step;
	return !sem_clockwait(&churn->reached, CLOCK_MONOTONIC, &until) ||
	       complain("the program is in step %d, and never reaches %d",
			churn->step, step);
}

bool churn_laps(struct churn *churn)
{
	unsigned long laps = churn->laps;

	return race_await(churn->laps > laps) ||
	       complain("the program is stuck in step %d", churn->step);
}

void churn_disturb(struct churn *churn, bool disturbed)
{
	if (churn->epoch % 2 != disturbed)
		churn->epoch++;
}

bool churn_stop(struct churn *churn)
{
	bool ok;

	churn->stop = true;
	ok = child_succeeded(churn->pid);
	buffer_free(churn, sizeof(*churn));
	return ok;
}

int churn_kill(struct churn *churn)
{
	int status, step;

	if (kill(churn->pid, SIGKILL) || waitpid(churn->pid, &status, 0) < 0)
		fatal("cannot kill process %d", churn->pid);
	step = churn->step;
	buffer_free(churn, sizeof(*churn));
	return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL ? step : -1;
}
