// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The access flags: which combinations are valid, and their verbs and text forms. */
#include <linux/ctype.h>
#include <linux/string.h>

#include "access.h"
#include "error.h"
#include "../../common/access-text.h"

#define RDMAREG_ACCESS_ALL                                      \
	(RDMAREG_ACCESS_RIGHTS | RDMAREG_ACCESS_MW_BIND |       \
	 RDMAREG_ACCESS_ZERO_BASED | RDMAREG_ACCESS_ON_DEMAND | \
	 RDMAREG_ACCESS_HUGETLB | RDMAREG_ACCESS_RELAXED_ORDERING)

/*
 * Our flags have the values of the IB_ACCESS_* flags, so a conversion only
 * checks for unknown bits.
 */
#define ASSERT_SAME(ours, theirs) static_assert((int)(ours) == (int)(theirs))
ASSERT_SAME(RDMAREG_ACCESS_LOCAL_WRITE, IB_ACCESS_LOCAL_WRITE);
ASSERT_SAME(RDMAREG_ACCESS_REMOTE_WRITE, IB_ACCESS_REMOTE_WRITE);
ASSERT_SAME(RDMAREG_ACCESS_REMOTE_READ, IB_ACCESS_REMOTE_READ);
ASSERT_SAME(RDMAREG_ACCESS_REMOTE_ATOMIC, IB_ACCESS_REMOTE_ATOMIC);
ASSERT_SAME(RDMAREG_ACCESS_MW_BIND, IB_ACCESS_MW_BIND);
ASSERT_SAME(RDMAREG_ACCESS_ZERO_BASED, IB_ZERO_BASED);
ASSERT_SAME(RDMAREG_ACCESS_ON_DEMAND, IB_ACCESS_ON_DEMAND);
ASSERT_SAME(RDMAREG_ACCESS_HUGETLB, IB_ACCESS_HUGETLB);
ASSERT_SAME(RDMAREG_ACCESS_RELAXED_ORDERING, IB_ACCESS_RELAXED_ORDERING);

int rdmareg_access_to_ib(unsigned int access)
{
	return access & ~RDMAREG_ACCESS_ALL ? -EOPNOTSUPP : (int)access;
}
EXPORT_SYMBOL_GPL(rdmareg_access_to_ib);

int rdmareg_access_from_ib(unsigned int ib_access)
{
	return rdmareg_access_to_ib(ib_access);
}
EXPORT_SYMBOL_GPL(rdmareg_access_from_ib);

int rdmareg_access_format(unsigned int access, char *buf, size_t size)
{
	char text[RDMAREG_ACCESS_TEXT_MAX];

	rdmareg_access_text(access, text);
	return strscpy(buf, text, size) < 0 ? -ENOBUFS : 0;
}
EXPORT_SYMBOL_GPL(rdmareg_access_format);

int rdmareg_access_parse(const char *text, unsigned int *access,
			 struct rdmareg_error *err)
{
	const char *bad = rdmareg_access_scan(text, access);

	if (bad)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_ACCESS_TEXT,
					  bad - text);
	return 0;
}
EXPORT_SYMBOL_GPL(rdmareg_access_parse);

static enum rdmareg_cause rdmareg_access_cause(unsigned int access,
					       u32 device_flags)
{
	bool on_demand = access & RDMAREG_ACCESS_ON_DEMAND;
	bool atomic = access & RDMAREG_ACCESS_REMOTE_ATOMIC;

	if ((atomic || (access & RDMAREG_ACCESS_REMOTE_WRITE)) &&
	    !(access & RDMAREG_ACCESS_LOCAL_WRITE))
		return RDMAREG_CAUSE_NEEDS_LOCAL_WRITE;
	if ((access & RDMAREG_ACCESS_HUGETLB) && !on_demand)
		return RDMAREG_CAUSE_NEEDS_ON_DEMAND;
	if ((access & RDMAREG_ACCESS_MW_BIND) && on_demand)
		return RDMAREG_CAUSE_BIND_ON_DEMAND;

	if (on_demand && !(device_flags & RDMAREG_DEVICE_ON_DEMAND))
		return RDMAREG_CAUSE_NO_ON_DEMAND;
	if (atomic && !(device_flags & RDMAREG_DEVICE_ATOMICS))
		return RDMAREG_CAUSE_NO_ATOMICS;
	return RDMAREG_CAUSE_NONE;
}

int rdmareg_access_check(unsigned int access, u32 device_flags,
			 struct rdmareg_error *err)
{
	enum rdmareg_cause cause = rdmareg_access_cause(access, device_flags);

	if (access & ~RDMAREG_ACCESS_ALL)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_UNKNOWN_ACCESS,
					  access & ~RDMAREG_ACCESS_ALL);
	return cause ? rdmareg_fail(err, cause) : 0;
}

u16 rdmareg_valid_rights(const struct rdmareg_device *dev)
{
	u32 flags = rdmareg_device_flags(dev);
	unsigned int access;
	u16 valid = 0;

	for (access = 0; access <= RDMAREG_ACCESS_RIGHTS; access++)
		if (!rdmareg_access_cause(access, flags))
			valid |= BIT(access);
	return valid;
}

int rdmareg_rights_check_flags(unsigned int access, u32 device_flags,
			       struct rdmareg_error *err)
{
	unsigned int others = access & RDMAREG_ACCESS_ALL &
			      ~RDMAREG_ACCESS_RIGHTS;

	if (others)
		return rdmareg_fail_value(err, RDMAREG_CAUSE_NOT_A_RIGHT,
					  others);
	return rdmareg_access_check(access, device_flags, err);
}

int rdmareg_rights_check(unsigned int access, const struct rdmareg_device *dev,
			 struct rdmareg_error *err)
{
	return rdmareg_rights_check_flags(access, rdmareg_device_flags(dev),
					  err);
}
