// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "link.h"
#include "mock.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "as NVMe is");

enum {
	OP_FLUSH = 0,
	OP_WRITE = 1,
	OP_READ = 2,
	OP_IDENTIFY = 6,
	OP_SET_FEATURES = 9,
	OP_FABRICS = 0x7f,
	FABRICS_CONNECT = 1,
	FABRICS_GET = 4,
	CNS_NAMESPACE = 0,
	CNS_CONTROLLER = 1,
	CNS_DESCRIPTORS = 3,
	SGL_INVALIDATE = 0xf,
	/* Offsets in the data of Identify. */
	AT_MDTS = 77,
	AT_FLBAS = 26,
	AT_NGUID = 104,
	AT_FORMATS = 128,
	IDENTIFY_SIZE = 4096,
	/* In the host's command ids, the bits above count a tag's uses. */
	TAG_BITS = 10,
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

/* What a target says about itself. */
struct profile {
	uint64_t cap, queues;
	uint8_t identify[CNS_DESCRIPTORS + 1][IDENTIFY_SIZE];
};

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
	CONTENT,
	SPARE_BITS,
	TWICE,
	INVALIDATION,
	WRONG_KEY,
};

/* Guards all but told, which is the thread's own. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct plan {
	uint64_t seed, faults;
	unsigned long step;
	bool fresh, span;
} plan;
static struct profile profile, told;
static uint8_t store[MOCK_STORE_SIZE];
static unsigned long answers, spoilt;
static pthread_t thread;

static unsigned int block_shift(const struct profile *of)
{
	const uint8_t *ns = of->identify[CNS_NAMESPACE];

	return ns[AT_FORMATS + 4 * (ns[AT_FLBAS] & 15) + 2];
}

static void reset_profile(void)
{
	uint8_t *ns = profile.identify[CNS_NAMESPACE];
	uint8_t *list = profile.identify[CNS_DESCRIPTORS];
	uint64_t blocks = MOCK_STORE_SIZE / 512;

	profile = (struct profile){ .cap = 127, .queues = 0x70007 };
	profile.identify[CNS_CONTROLLER][AT_MDTS] = fuzz_below(4);
	memcpy(ns, &blocks, sizeof(blocks));
	for (int i = 0; i < 16; i++)
		ns[AT_FORMATS + 4 * i + 2] = 9 + fuzz_below(4);
	list[0] = 3;
	list[1] = 16;
	fuzz_fill(list + 4, 16);
}

void mock_plan(uint64_t seed, uint64_t faults, bool fresh)
{
	pthread_mutex_lock(&lock);
	plan = (struct plan){ seed, faults, plan.step + 1, fresh,
			      plan.span && !fresh };
	if (fresh)
		reset_profile();
	pthread_mutex_unlock(&lock);
}

void mock_expect_span(void)
{
	pthread_mutex_lock(&lock);
	plan.span = true;
	pthread_mutex_unlock(&lock);
}

void mock_geometry(uint64_t *blocks, unsigned int *shift)
{
	pthread_mutex_lock(&lock);
	memcpy(blocks, profile.identify[CNS_NAMESPACE], sizeof(*blocks));
	*shift = block_shift(&profile);
	pthread_mutex_unlock(&lock);
}

bool mock_holds(const void *bytes, size_t size, size_t offset)
{
	bool same;

	pthread_mutex_lock(&lock);
	same = !memcmp(store + offset, bytes, size);
	pthread_mutex_unlock(&lock);
	return same;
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

static void spoil_identify(uint8_t *data, unsigned int cns)
{
	size_t at = 0;

	if (fuzz_one_in(8)) {
		fuzz_fill(data, IDENTIFY_SIZE);
	} else if (cns == CNS_CONTROLLER) {
		fuzz_field(data + AT_MDTS, 1);
	} else if (cns == CNS_DESCRIPTORS) {
		/* A chain that runs up to the end, and over it. */
		for (; at < IDENTIFY_SIZE - 1; at += 4 + data[at + 1]) {
			data[at] = 1 + fuzz_below(4);
			data[at + 1] = fuzz_one_in(2) ? 16 :
							1 + fuzz_below(255);
		}
	} else if (fuzz_one_in(3)) {
		fuzz_field(data, 8);
	} else {
		static const uint8_t fields[] = { AT_FLBAS, AT_NGUID,
						  AT_FORMATS, AT_FORMATS + 2,
						  AT_FORMATS + 2 };

		fuzz_field(data + fuzz_pick(fields), 1);
	}
}

/* Answers with a part of the profile, and notes what the host was told. */
static void tell(size_t offset, size_t size, void *to, bool spoil, bool keep,
		 unsigned int cns)
{
	pthread_mutex_lock(&lock);
	memcpy(to, (char *)&profile + offset, size);
	if (spoil && size == IDENTIFY_SIZE)
		spoil_identify(to, cns);
	else if (spoil)
		fuzz_field(to, size);
	if (keep)
		memcpy((char *)&profile + offset, to, size);
	memcpy((char *)&told + offset, to, size);
	pthread_mutex_unlock(&lock);
}

static void run_admin(struct link *link, const struct command *cmd,
		      struct remote data, bool spoil, bool keep,
		      struct reply *reply)
{
	bool get = cmd->opcode == OP_FABRICS &&
		   cmd->fabrics_type == FABRICS_GET;
	unsigned int cns = cmd->dword[0] & 0xff;

	if (cmd->opcode == OP_IDENTIFY) {
		fuzz_check(cns <= CNS_DESCRIPTORS &&
				   data.length == IDENTIFY_SIZE,
			   "the host sent a bad Identify");
		tell(offsetof(struct profile, identify[cns]), IDENTIFY_SIZE,
		     link_data, spoil, keep, cns);
		link_post(link, IBV_WR_RDMA_WRITE, data);
	} else if (cmd->opcode == OP_SET_FEATURES) {
		tell(offsetof(struct profile, queues), 8, &reply->result, spoil,
		     keep, 0);
	} else if (get && !cmd->dword[1]) {
		tell(offsetof(struct profile, cap), 8, &reply->result, spoil,
		     keep, 0);
	} else {
		/* Controller 1, or ready. */
		reply->result = spoil ? fuzz_number(1) : 1;
		if (data.length)
			link_post(link, IBV_WR_RDMA_READ, data);
	}
}

static void run_io(struct link *link, const struct command *cmd,
		   struct remote data)
{
	unsigned int mdts = told.identify[CNS_CONTROLLER][AT_MDTS];
	unsigned int limit = 12 + (told.cap >> 48 & 15) + mdts;
	unsigned int shift = block_shift(&told);
	uint64_t offset;

	if (cmd->opcode == OP_FLUSH)
		return;
	fuzz_check(shift >= 9 && shift <= 12, "I/O in blocks of 2^%u", shift);
	offset = (uint64_t)cmd->dword[0] << shift;
	fuzz_check(data.length == ((cmd->dword[2] & 0xffff) + 1) << shift &&
			   !cmd->dword[1] &&
			   offset + data.length <= MOCK_STORE_SIZE &&
			   (!mdts || limit > 24 || data.length <= 1U << limit),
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
	bool writes = cmd->opcode == OP_READ || cmd->opcode == OP_IDENTIFY;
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

static enum fault some_fault(const struct link *link)
{
	static const enum fault faults[] = {
		STATUS,	 STALE_ID,     OTHER_ID,  LENGTH,
		HANG_UP, TRESPASS,     TRESPASS,  SPARE_BITS,
		TWICE,	 INVALIDATION, WRONG_KEY,
	};

	/* Rare, for it takes the host a second to notice. */
	if (fuzz_one_in(64))
		return SILENCE;
	return link->admin && !fuzz_one_in(3) ? CONTENT : fuzz_pick(faults);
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

static void send_reply(struct link *link, const struct command *cmd,
		       struct reply reply, enum fault fault)
{
	bool invalidate = (cmd->sgl_type & 15) == SGL_INVALIDATE;
	struct remote send = { .length = sizeof(reply), .rkey = cmd->rkey };

	switch (fault) {
	case STATUS:
		reply.status = some_failure();
		break;
	case STALE_ID:
		reply.id -= (1 + fuzz_below(32)) << TAG_BITS;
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
	link_post(link, invalidate ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND, send);
	if (fault == TWICE)
		link_post(link, IBV_WR_SEND, send);
}

static void answer(struct link *link, const struct command *cmd)
{
	struct remote data = { cmd->addr, cmd->length, cmd->rkey };
	struct plan turn = take_turn();
	enum fault fault = turn.faults & 1 ? some_fault(link) : NONE;
	struct reply reply = { .id = cmd->id };

	fuzz_check(data.length <= LINK_DATA_SIZE, "a command is too large");
	if (fault == TRESPASS && turn.span && !link->admin)
		fault = WRONG_KEY;
	if (fault == TRESPASS) {
		trespass(link, cmd, data, turn.step);
	} else if (fault == HANG_UP) {
		link_end(link);
	} else if (fault == NONE || fault >= CONTENT) {
		if (link->admin || cmd->opcode == OP_FABRICS)
			run_admin(link, cmd, data, fault == CONTENT, turn.fresh,
				  &reply);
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
	printf("# the target spoilt %lu of %lu answers\n", spoilt, answers);
}
