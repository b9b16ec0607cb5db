// The map stage of subset_sum and its kin: the reduction runs over indices into the real inputs.
#pragma once

#include "reduce.cuh"

namespace pycudac
{

template <class Inner, class Index, int Rank> struct SubsetMap {
    using Inputs = Types<Index>;
    using Outputs = typename Inner::Outputs;
    static constexpr int count = Inner::Inputs::count;

    char *arrays[2];
    int64 size;
    Layout<uint64, Rank, count> layout;

    template <int Lanes>
    __device__ void operator()(const Bundle<Lanes, Inputs> &in, Bundle<Lanes, Outputs> &out,
                               int lane, int64) const
    {
        // The indices were checked, but another stream may have changed them since.
        const int64 index = in.first.lanes[lane];
        int64 offsets[count];
        layout.find(smaller<uint64>(index < 0 ? index + size : index, size - 1), offsets);
        Bundle<1, typename Inner::Inputs> elements;
        load_inputs<~0u>(elements, arrays, offsets);
        out.first.lanes[lane] = evaluate(Inner{}, elements).first.lanes[0];
    }
};

} // namespace pycudac
