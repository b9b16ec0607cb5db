// <type_traits>, from CCCL.
#pragma once

extern "C++" {
#include <cuda/std/type_traits>
#include <cuda/std/utility>

namespace std
{
using ::cuda::std::add_const;
using ::cuda::std::common_type;
using ::cuda::std::common_type_t;
using ::cuda::std::conditional;
using ::cuda::std::conditional_t;
using ::cuda::std::decay;
using ::cuda::std::decay_t;
using ::cuda::std::declval;
using ::cuda::std::enable_if;
using ::cuda::std::enable_if_t;
using ::cuda::std::false_type;
using ::cuda::std::integral_constant;
using ::cuda::std::is_arithmetic;
using ::cuda::std::is_array;
using ::cuda::std::is_base_of;
using ::cuda::std::is_class;
using ::cuda::std::is_const;
using ::cuda::std::is_convertible;
using ::cuda::std::is_enum;
using ::cuda::std::is_floating_point;
using ::cuda::std::is_integral;
using ::cuda::std::is_pointer;
using ::cuda::std::is_reference;
using ::cuda::std::is_same;
using ::cuda::std::is_signed;
using ::cuda::std::is_trivially_copyable;
using ::cuda::std::is_unsigned;
using ::cuda::std::is_void;
using ::cuda::std::make_signed;
using ::cuda::std::make_signed_t;
using ::cuda::std::make_unsigned;
using ::cuda::std::make_unsigned_t;
using ::cuda::std::remove_const;
using ::cuda::std::remove_const_t;
using ::cuda::std::remove_cv;
using ::cuda::std::remove_cv_t;
using ::cuda::std::remove_pointer;
using ::cuda::std::remove_pointer_t;
using ::cuda::std::remove_reference;
using ::cuda::std::remove_reference_t;
using ::cuda::std::true_type;
using ::cuda::std::underlying_type;
using ::cuda::std::underlying_type_t;
#if __cplusplus >= 201703L
using ::cuda::std::is_arithmetic_v;
using ::cuda::std::is_convertible_v;
using ::cuda::std::is_enum_v;
using ::cuda::std::is_floating_point_v;
using ::cuda::std::is_integral_v;
using ::cuda::std::is_pointer_v;
using ::cuda::std::is_same_v;
using ::cuda::std::is_signed_v;
using ::cuda::std::is_unsigned_v;
#endif
} // namespace std
}
