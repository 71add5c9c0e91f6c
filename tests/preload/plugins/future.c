// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An object that was built for a UCX with a call that rdmareg does not know. */
#include "../plugin.h"

void send_in_future(const void *buffer)
{
	ucp_future_send_nbx(buffer);
}
