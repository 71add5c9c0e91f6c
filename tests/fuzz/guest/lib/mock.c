// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "mock.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "as NVMe is");

enum {
	OP_FLUSH = 0,
	OP_WRITE = 1,
	OP_READ = 2,
	OP_GET_LOG = 2,
	OP_IDENTIFY = 6,
	OP_SET_FEATURES = 9,
	OP_KEEP_ALIVE = 0x18,
	OP_FABRICS = 0x7f,
	FABRICS_SET = 0,
	FABRICS_CONNECT = 1,
	FABRICS_GET = 4,
	PROPERTY_CAP = 0,
	PROPERTY_VS = 8,
	PROPERTY_CSTS = 0x1c,
	CNS_NAMESPACE = 0,
	CNS_CONTROLLER = 1,
	CNS_ACTIVE_LIST = 2,
	SGL_INVALIDATE = 0xf,
	VERSION = 0x10300,
	CONTROLLER_ID = 1,
	/* In the host's command ids, the bits above count a tag's uses. */
	TAG_BITS = 12,
	/* What a probe writes. */
	SCRIBBLE = 0xee,
};

/* Offsets in the data of Connect, Identify Controller and Identify Namespace. */
enum {
	CONNECT_SUBNQN = 256,
	ID_MDTS = 77,
	ID_CNTLID = 78,
	ID_VER = 80,
	ID_KAS = 320,
	ID_MAXCMD = 514,
	ID_NN = 516,
	ID_VWC = 525,
	ID_SGLS = 536,
	ID_SUBNQN = 768,
	ID_IOCCSZ = 1792,
	ID_IORCSZ = 1796,
	NS_NSZE = 0,
	NS_NCAP = 8,
	NS_LBADS = 130,
};

struct command {
	uint8_t opcode, flags;
	uint16_t id;
	uint8_t fabrics_type, unused[19];
	uint64_t addr;
	uint64_t length : 24, rkey : 32, sgl_type : 8;
	uint32_t dword[6]; /* from 10 */
};

struct reply {
	uint64_t result;
	uint16_t head, queue, id, status;
};

_Static_assert(sizeof(struct command) == CAPSULE_SIZE, "no padding");

enum fault {
	NONE,
	/* These leave the data unmoved. */
	STATUS,
	STALE_ID,
	OTHER_ID,
	LENGTH,
	HANG_UP,
	SILENCE,
	TRESPASS,
	/* These do not. */
	SPARE_BITS,
	TWICE,
	EARLY,
	INVALIDATION,
	WRONG_KEY,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct plan {
	uint64_t seed, faults;
	unsigned long step;
	bool span;
} plan;
static struct {
	unsigned int ignore[MOCK_IO + 1];
	struct remote last_key;
	bool twice;
	struct mock_probe probe;
	enum {
		NO_PROBE,
		DUE,
		REFUSED,
		REACHED
	} outcome;
} script;
static uint8_t store[MOCK_STORE_SIZE];
static unsigned long answers, spoilt;

/* The lock guards all of the above. These change only between controllers. */
static atomic_uint block_shift = 9, mdts = 4;
static pthread_t thread;

void mock_plan(uint64_t seed, uint64_t faults, bool fresh)
{
	pthread_mutex_lock(&lock);
	plan = (struct plan){ seed, faults, plan.step + 1,
			      plan.span && !fresh };
	pthread_mutex_unlock(&lock);
	if (fresh) {
		block_shift = 9 + fuzz_below(4);
		mdts = 1 + fuzz_below(4);
	}
}

void mock_expect_span(void)
{
	pthread_mutex_lock(&lock);
	plan.span = true;
	pthread_mutex_unlock(&lock);
}

size_t mock_block_size(void)
{
	return (size_t)1 << block_shift;
}

bool mock_holds(const void *bytes, size_t size, size_t offset)
{
	bool same;

	pthread_mutex_lock(&lock);
	same = !memcmp(store + offset, bytes, size);
	pthread_mutex_unlock(&lock);
	return same;
}

void mock_ignore(enum mock_command kind, unsigned int count)
{
	pthread_mutex_lock(&lock);
	script.ignore[kind] = count;
	pthread_mutex_unlock(&lock);
}

unsigned int mock_left_to_ignore(enum mock_command kind)
{
	unsigned int count;

	pthread_mutex_lock(&lock);
	count = script.ignore[kind];
	pthread_mutex_unlock(&lock);
	return count;
}

struct remote mock_last_key(void)
{
	struct remote key;

	pthread_mutex_lock(&lock);
	key = script.last_key;
	pthread_mutex_unlock(&lock);
	return key;
}

void mock_answer_twice(void)
{
	pthread_mutex_lock(&lock);
	script.twice = true;
	pthread_mutex_unlock(&lock);
}

void mock_probe(struct mock_probe probe)
{
	pthread_mutex_lock(&lock);
	script.probe = probe;
	script.outcome = DUE;
	pthread_mutex_unlock(&lock);
}

bool mock_probed(bool *reached)
{
	bool over;

	pthread_mutex_lock(&lock);
	*reached = script.outcome == REACHED;
	over = *reached || script.outcome == REFUSED;
	pthread_mutex_unlock(&lock);
	return over;
}

static bool is_connect(const struct command *cmd)
{
	return cmd->opcode == OP_FABRICS &&
	       cmd->fabrics_type == FABRICS_CONNECT;
}

static bool run_probe(struct link *link, struct mock_probe probe,
		      struct remote own)
{
	struct remote key = probe.key.length ? probe.key : own;

	key.addr += probe.shift;
	memset(link_data, SCRIBBLE, key.length);
	return link_post(link,
			 probe.write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
			 key);
}

/* Does what the test asked for, and returns the fault that is left to commit. */
static enum fault follow_script(struct link *link, const struct command *cmd,
				struct remote data)
{
	enum mock_command kind = MOCK_IO;
	enum fault fault = NONE;

	if (is_connect(cmd))
		kind = link->admin ? MOCK_ADMIN_CONNECT : MOCK_IO_CONNECT;
	else if (link->admin)
		return NONE;

	pthread_mutex_lock(&lock);
	if (script.ignore[kind]) {
		script.ignore[kind]--;
		fault = SILENCE;
	} else if (kind == MOCK_IO && script.outcome == DUE) {
		script.outcome = run_probe(link, script.probe, data) ? REACHED :
								       REFUSED;
	} else if (kind == MOCK_IO && script.twice) {
		script.twice = false;
		fault = TWICE;
	}
	if (data.length && (kind == MOCK_IO || fault == SILENCE))
		script.last_key = data;
	pthread_mutex_unlock(&lock);
	return fault;
}

/* Gives the plan for the next answer, which bit 0 of its faults spoils. */
static struct plan take_turn(void)
{
	struct plan turn;

	pthread_mutex_lock(&lock);
	turn = plan;
	plan.faults >>= 1;
	fuzz_seed(plan.seed++);
	answers++;
	spoilt += turn.faults & 1;
	pthread_mutex_unlock(&lock);
	return turn;
}

static bool refuses(void)
{
	return take_turn().faults & 1;
}

static void put(size_t offset, uint64_t value, size_t size)
{
	memcpy(link_data + offset, &value, size);
}

/* Fills in what the host cannot do without. Any other answer is all zeroes. */
static void identify(const struct link *link, unsigned int cns)
{
	if (cns == CNS_CONTROLLER) {
		put(ID_MDTS, mdts, 1);
		put(ID_CNTLID, CONTROLLER_ID, 2);
		put(ID_VER, VERSION, 4);
		put(ID_KAS, 10, 2);
		put(ID_MAXCMD, LINK_RECEIVES, 2);
		put(ID_NN, 1, 4);
		put(ID_VWC, 1, 1);
		/* Keyed SGLs, and no data in a command. */
		put(ID_SGLS, 1 << 0 | 1 << 2, 4);
		put(ID_IOCCSZ, CAPSULE_SIZE / 16, 4);
		put(ID_IORCSZ, sizeof(struct reply) / 16, 4);
		memcpy(link_data + ID_SUBNQN, link->nqn, sizeof(link->nqn));
	} else if (cns == CNS_NAMESPACE) {
		put(NS_NSZE, MOCK_STORE_SIZE >> block_shift, 8);
		put(NS_NCAP, MOCK_STORE_SIZE >> block_shift, 8);
		put(NS_LBADS, block_shift, 1);
	} else if (cns == CNS_ACTIVE_LIST) {
		put(0, 1, 4);
	}
}

static uint64_t property(const struct link *link, uint32_t offset)
{
	bool shut_down = link->configuration >> 14 & 3;

	switch (offset) {
	case PROPERTY_CAP:
		/* The NVM command set, two seconds to get ready, and the depth. */
		return 1ULL << 37 | 4 << 24 | (LINK_RECEIVES - 1);
	case PROPERTY_VS:
		return VERSION;
	case PROPERTY_CSTS:
		return (link->configuration & 1) | shut_down << 3;
	default:
		return 0;
	}
}

static uint64_t run_fabrics(struct link *link, const struct command *cmd,
			    struct remote data)
{
	if (cmd->fabrics_type == FABRICS_GET)
		return property(link, cmd->dword[1]);
	if (cmd->fabrics_type == FABRICS_SET) {
		link->configuration = cmd->dword[2];
		return 0;
	}
	if (link_post(link, IBV_WR_RDMA_READ, data)) {
		memcpy(link->nqn, link_data + CONNECT_SUBNQN,
		       sizeof(link->nqn) - 1);
		/* A new controller ends the old one. */
		if (link->admin)
			link_end_others(link);
	}
	return CONTROLLER_ID;
}

static uint64_t run_admin(struct link *link, const struct command *cmd,
			  struct remote data)
{
	if (cmd->opcode == OP_IDENTIFY || cmd->opcode == OP_GET_LOG) {
		memset(link_data, 0, data.length);
		if (cmd->opcode == OP_IDENTIFY)
			identify(link, cmd->dword[0] & 0xff);
		link_post(link, IBV_WR_RDMA_WRITE, data);
	}
	/* The only feature that the host sets is the number of queues. */
	return cmd->opcode == OP_SET_FEATURES ? 0x70007 : 0;
}

static void run_io(struct link *link, const struct command *cmd,
		   struct remote data)
{
	uint64_t offset = (uint64_t)cmd->dword[0] << block_shift;
	uint32_t blocks = (cmd->dword[2] & 0xffff) + 1;

	if (cmd->opcode == OP_FLUSH)
		return;
	fuzz_check(data.length == blocks << block_shift && !cmd->dword[1] &&
			   offset + data.length <= MOCK_STORE_SIZE &&
			   data.length <= 4096U << mdts,
		   "%u bytes at block %u do not fit the namespace", data.length,
		   cmd->dword[0]);

	if (cmd->opcode == OP_READ) {
		memcpy(link_data, store + offset, data.length);
		link_post(link, IBV_WR_RDMA_WRITE, data);
	} else if (link_post(link, IBV_WR_RDMA_READ, data)) {
		pthread_mutex_lock(&lock);
		memcpy(store + offset, link_data, data.length);
		pthread_mutex_unlock(&lock);
	}
}

/* An access that the host's device must refuse, which ends the link. */
static void trespass(struct link *link, const struct command *cmd,
		     struct remote data, unsigned long step)
{
	/* An opcode is odd if its data goes to the target. */
	bool writes = !(cmd->opcode & 1);
	const char *what = "beyond a key's rights";

	if (!link->admin && link->last.length && link->last_step != step &&
	    cmd->opcode != OP_FABRICS && fuzz_one_in(2)) {
		what = "with the key of a finished I/O";
		data = link->last;
		writes = fuzz_one_in(2);
	} else if (data.length && fuzz_one_in(2)) {
		what = "outside a key's range";
		data.addr += fuzz_one_in(2) ? 1 : -1;
	} else {
		writes = !writes;
	}
	fuzz_check(!data.length || !link_post(link,
					      writes ? IBV_WR_RDMA_WRITE :
						       IBV_WR_RDMA_READ,
					      data),
		   "the target reached memory %s", what);
	link_end(link);
}

static enum fault some_fault(void)
{
	static const enum fault faults[] = {
		STATUS,	 STALE_ID,     OTHER_ID,  LENGTH,
		HANG_UP, TRESPASS,     TRESPASS,  SPARE_BITS,
		TWICE,	 INVALIDATION, WRONG_KEY, EARLY,
	};

	/* Rare, for it takes the host a second to notice. */
	if (fuzz_one_in(64))
		return SILENCE;
	return fuzz_pick(faults);
}

static uint16_t some_failure(void)
{
	static const uint16_t types[] = { 0, 0x100, 0x200, 0x300, 0x700 };
	uint16_t code = fuzz_pick(types) | 1 << fuzz_below(11);

	return code << 1 | (fuzz_random() & 0xf001);
}

/* Never a guess: rxe would kill a key of any domain. */
static uint32_t wrong_key(const struct link *link, uint32_t right)
{
	if (link->last.length && fuzz_one_in(2))
		return link->last.rkey;
	return right && fuzz_one_in(2) ? right ^ 1 << fuzz_below(8) :
					 0xffffff00;
}

/* Fails the tag's next command, which the host may be about to send just then. */
static void answer_early(struct link *link, struct reply reply)
{
	reply.id += 1 << TAG_BITS;
	reply.status = some_failure();
	memcpy(link_data, &reply, sizeof(reply));
	usleep(fuzz_below(3000));
	link_post(link, IBV_WR_SEND,
		  (struct remote){ .length = sizeof(reply) });
}

static void send_reply(struct link *link, const struct command *cmd,
		       struct reply reply, enum fault fault)
{
	bool invalidate = (cmd->sgl_type & 15) == SGL_INVALIDATE;
	struct remote send = { .length = sizeof(reply), .rkey = cmd->rkey };
	enum ibv_wr_opcode opcode;

	switch (fault) {
	case STATUS:
		reply.status = some_failure();
		break;
	case STALE_ID:
		reply.id -= (1 + fuzz_below(15)) << TAG_BITS;
		break;
	case OTHER_ID:
		/* It may be that of a command that waits its turn. */
		reply.id = fuzz_number(reply.id);
		reply.status = some_failure();
		break;
	case LENGTH:
		send.length = (send.length + 1 + fuzz_below(31)) % 32;
		break;
	case SPARE_BITS:
		reply.head = fuzz_random();
		reply.queue = fuzz_random();
		reply.status = fuzz_random() & 0xf001;
		break;
	case INVALIDATION:
		invalidate = !invalidate && cmd->length;
		break;
	case WRONG_KEY:
		invalidate = true;
		send.rkey = wrong_key(link, cmd->rkey);
		break;
	default:
		break;
	}
	memcpy(link_data, &reply, sizeof(reply));
	opcode = invalidate ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND;
	if (fault == TWICE)
		link_send_twice(link, opcode, send);
	else
		link_post(link, opcode, send);
	if (fault == EARLY)
		answer_early(link, reply);
}

static void answer(struct link *link, const struct command *cmd)
{
	struct remote data = { cmd->addr, cmd->length, cmd->rkey };
	struct reply reply = { .id = cmd->id };
	enum fault fault;
	struct plan turn;

	fuzz_check(data.length <= LINK_DATA_SIZE, "a command is too large");
	/* A clock sends these, so they would make a seed unrepeatable. */
	if (link->admin && cmd->opcode == OP_KEEP_ALIVE) {
		send_reply(link, cmd, reply, NONE);
		return;
	}
	fault = follow_script(link, cmd, data);
	turn = take_turn();
	if (turn.faults & 1)
		fault = some_fault();
	/* A span's key allows more than the I/O, and outlives it. */
	if (turn.span && !link->admin &&
	    (fault == TRESPASS || fault == EARLY || fault == OTHER_ID))
		fault = WRONG_KEY;
	if (fault == TRESPASS) {
		trespass(link, cmd, data, turn.step);
	} else if (fault == HANG_UP) {
		link_end(link);
	} else if (fault == NONE || fault >= SPARE_BITS) {
		if (cmd->opcode == OP_FABRICS)
			reply.result = run_fabrics(link, cmd, data);
		else if (link->admin)
			reply.result = run_admin(link, cmd, data);
		else
			run_io(link, cmd, data);
	}
	if (fault != SILENCE)
		send_reply(link, cmd, reply, fault);
	if (cmd->opcode != OP_FABRICS) {
		link->last = data;
		link->last_step = turn.step;
	}
}

static void *serve(void *unused)
{
	struct command cmd;
	struct link *link;

	while ((link = links_next((uint8_t *)&cmd)))
		answer(link, &cmd);
	return unused;
}

unsigned int mock_start(void)
{
	unsigned int port = links_open(refuses);

	fuzz_fill(store, sizeof(store));
	fuzz_check(!pthread_create(&thread, NULL, serve, NULL),
		   "cannot start a thread");
	return port;
}

void mock_stop(void)
{
	links_stop();
	pthread_join(thread, NULL);
	links_close();
	if (spoilt)
		printf("# the target spoilt %lu of %lu answers\n", spoilt,
		       answers);
}
