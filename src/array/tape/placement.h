/* Makes sure that no store of a group lands on something that the group still has to load.
 *
 * That happens when a stencil updates its array in place, and when the pool has given a dead
 * input's block to a result. If the store replaces a whole allocation, it is displaced: it goes to
 * the block of a temporary that the group never stores. Later groups find it there, and the next
 * update usually brings it home. Whatever is still displaced is copied back before anything else
 * runs. A store to part of an allocation can only be staged in such a block, and copied at once. */
#pragma once

#include "array/tape/group.h"

/* Settles the addresses of the group's stores and partial results, or else sets its culprit. */
bool placement_find(Group *group);
/* Call once the group is launched. */
void placement_commit(const Group *group);

/* Call before `analyse`, which sees only the slots of pending steps. */
void placement_unlist(void);

/* Whether a value has stayed in another's block since the last call. */
bool placement_lingers(void);
/* Gives the next copy that brings a value home. False when there is none. */
bool placement_next_return(Launch *launch);
