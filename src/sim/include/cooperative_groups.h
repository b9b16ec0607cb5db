// Stands in for the toolkit's header: blocks, tiles of up to a warp, and coalesced threads.
#pragma once
#define _COOPERATIVE_GROUPS_H_
// The toolkit's <cooperative_groups/reduce.h> and <cooperative_groups/scan.h> are here too.
#define _COOPERATIVE_GROUPS_REDUCE_H
#define _COOPERATIVE_GROUPS_SCAN_H

extern "C++" {
namespace cooperative_groups
{

// The whole block, or some lanes of one warp.
class thread_group
{
  protected:
    unsigned lanes; // 0 for the block
    static unsigned block_size()
    {
        return blockDim.x * blockDim.y * blockDim.z;
    }
    static unsigned block_rank()
    {
        return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    }

  public:
    explicit thread_group(unsigned lanes) : lanes(lanes)
    {
    }
    unsigned __lanes() const
    {
        return lanes;
    }
    unsigned __tile_lanes(unsigned size) const
    {
        if (size > 32)
            pycudac_sim_refuse("tiles of more than 32 threads");
        if (!lanes)
            return (~0u >> (32 - size)) << (block_rank() % 32 & -size);
        unsigned tile = 0;
        for (unsigned rank = thread_rank() & -size, end = min(rank + size, num_threads());
             rank < end; rank++)
            tile |= 1u << __lane_of(rank);
        return tile;
    }
    unsigned __lane_of(unsigned rank) const
    {
        unsigned rest = lanes;
        while (rank--)
            rest &= rest - 1;
        return __ffs(rest) - 1;
    }
    unsigned num_threads() const
    {
        return lanes ? __popc(lanes) : block_size();
    }
    unsigned size() const
    {
        return num_threads();
    }
    unsigned thread_rank() const
    {
        return lanes ? __popc(lanes & ((1u << block_rank() % 32) - 1)) : block_rank();
    }
    void sync(int line = __builtin_LINE()) const
    {
        lanes ? __syncwarp(lanes) : __syncthreads(line);
    }
};

struct thread_block : thread_group {
    thread_block() : thread_group(0)
    {
    }
    static dim3 group_index()
    {
        return blockIdx;
    }
    static dim3 thread_index()
    {
        return threadIdx;
    }
    static dim3 group_dim()
    {
        return blockDim;
    }
    static dim3 dim_threads()
    {
        return blockDim;
    }
};

class __warp_group : public thread_group
{
    unsigned parent_rank, parent_size, tile_size;

    unsigned by_rank(unsigned by_lane) const
    {
        unsigned ranks = 0;
        for (unsigned rank = 0; rank < size(); rank++)
            ranks |= (by_lane >> __lane_of(rank) & 1) << rank;
        return ranks;
    }

  public:
    explicit __warp_group(unsigned lanes)
        : thread_group(lanes), parent_rank(0), parent_size(1), tile_size(1)
    {
    }
    __warp_group(const thread_group &parent, unsigned size)
        : thread_group(parent.__tile_lanes(size)), parent_rank(parent.thread_rank()),
          parent_size(parent.size()), tile_size(size)
    {
    }
    unsigned meta_group_rank() const
    {
        return parent_rank / tile_size;
    }
    unsigned meta_group_size() const
    {
        return (parent_size + tile_size - 1) / tile_size;
    }

    template <class Value> Value shfl(Value value, unsigned rank) const
    {
        struct {
            unsigned long long words[(sizeof(Value) + 7) / 8];
        } bits = {};
        __builtin_memcpy(&bits, &value, sizeof value);
        for (unsigned long long &word : bits.words)
            word = __shfl_sync(lanes, word, __lane_of(rank % size()));
        __builtin_memcpy(&value, &bits, sizeof value);
        return value;
    }
    template <class Value> Value __shfl_or_own(Value value, unsigned rank) const
    {
        return shfl(value, rank < size() ? rank : thread_rank());
    }
    template <class Value> Value shfl_up(Value value, unsigned delta) const
    {
        return __shfl_or_own(value, thread_rank() - delta);
    }
    template <class Value> Value shfl_down(Value value, unsigned delta) const
    {
        return __shfl_or_own(value, thread_rank() + delta);
    }
    template <class Value> Value shfl_xor(Value value, unsigned bits) const
    {
        return __shfl_or_own(value, thread_rank() ^ bits);
    }
    int any(int predicate) const
    {
        return __any_sync(lanes, predicate);
    }
    int all(int predicate) const
    {
        return __all_sync(lanes, predicate);
    }
    unsigned ballot(int predicate) const
    {
        return by_rank(__ballot_sync(lanes, predicate));
    }
    template <class Value> unsigned match_any(Value value) const
    {
        return by_rank(__match_any_sync(lanes, value));
    }
    template <class Value> unsigned match_all(Value value, int &all) const
    {
        return by_rank(__match_all_sync(lanes, value, &all));
    }
};

struct coalesced_group : __warp_group {
    using __warp_group::__warp_group;
};

template <unsigned Size, class Parent = void> struct thread_block_tile;
template <unsigned Size> struct thread_block_tile<Size, void> : __warp_group {
    explicit thread_block_tile(const thread_group &parent) : __warp_group(parent, Size)
    {
    }
    static constexpr unsigned size()
    {
        return Size;
    }
    static constexpr unsigned num_threads()
    {
        return Size;
    }
};
template <unsigned Size, class Parent> struct thread_block_tile : thread_block_tile<Size> {
    using thread_block_tile<Size>::thread_block_tile;
};

struct grid_group {
    static bool is_valid()
    {
        return false;
    }
    static void sync()
    {
        pycudac_sim_refuse("grid-wide sync");
    }
    static dim3 group_dim()
    {
        return gridDim;
    }
    static dim3 dim_blocks()
    {
        return gridDim;
    }
    static dim3 block_index()
    {
        return blockIdx;
    }
    static unsigned long long num_blocks()
    {
        return 1ull * gridDim.x * gridDim.y * gridDim.z;
    }
    static unsigned long long block_rank()
    {
        return blockIdx.x + gridDim.x * (blockIdx.y + 1ull * gridDim.y * blockIdx.z);
    }
    static unsigned long long num_threads()
    {
        return num_blocks() * thread_block().size();
    }
    static unsigned long long size()
    {
        return num_threads();
    }
    static unsigned long long thread_rank()
    {
        return block_rank() * thread_block().size() + thread_block().thread_rank();
    }
};

inline grid_group this_grid()
{
    return {};
}
inline thread_block this_thread_block()
{
    return {};
}
inline thread_block_tile<1> this_thread()
{
    return thread_block_tile<1>(thread_block());
}
inline coalesced_group coalesced_threads(int line = __builtin_LINE())
{
    return coalesced_group(__activemask(line));
}
inline coalesced_group tiled_partition(const thread_group &parent, unsigned size)
{
    return coalesced_group(parent, size);
}
template <unsigned Size, class Parent>
thread_block_tile<Size, Parent> tiled_partition(const Parent &parent)
{
    return thread_block_tile<Size, Parent>(parent);
}
template <class Label> coalesced_group labeled_partition(const __warp_group &group, Label label)
{
    return coalesced_group(__match_any_sync(group.__lanes(), label));
}
inline coalesced_group binary_partition(const __warp_group &group, bool side)
{
    return labeled_partition(group, side);
}
inline void sync(const thread_group &group, int line = __builtin_LINE())
{
    group.sync(line);
}
inline void sync(const grid_group &grid)
{
    grid.sync();
}

#define __SIM_GROUP_OPERATION(name, formula)                                                       \
    template <class Value> struct name {                                                           \
        Value operator()(Value a, Value b) const                                                   \
        {                                                                                          \
            return formula;                                                                        \
        }                                                                                          \
    };
__SIM_GROUP_OPERATION(plus, a + b)
__SIM_GROUP_OPERATION(less, b < a ? b : a)
__SIM_GROUP_OPERATION(greater, a < b ? b : a)
__SIM_GROUP_OPERATION(bit_and, a &b)
__SIM_GROUP_OPERATION(bit_or, a | b)
__SIM_GROUP_OPERATION(bit_xor, a ^ b)

template <class Value, class Operation = plus<Value>>
Value inclusive_scan(const __warp_group &group, Value value, Operation operation = {})
{
    for (unsigned step = 1; step < group.size(); step *= 2) {
        Value earlier = group.shfl_up(value, step);
        if (group.thread_rank() >= step)
            value = operation(earlier, value);
    }
    return value;
}
template <class Value, class Operation = plus<Value>>
Value exclusive_scan(const __warp_group &group, Value value, Operation operation = {})
{
    Value earlier = group.shfl_up(inclusive_scan(group, value, operation), 1);
    return group.thread_rank() ? earlier : Value();
}
template <class Value, class Operation>
Value reduce(const __warp_group &group, Value value, Operation operation)
{
    return group.shfl(inclusive_scan(group, value, operation), group.size() - 1);
}

} // namespace cooperative_groups
}
