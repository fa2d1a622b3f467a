/* PyTorch's dtypes and operators in the library's terms. */
#pragma once

#include "failure.h"

#include <ATen/ATen.h>
#include <torch/csrc/distributed/c10d/Types.hpp>

namespace tutti_torch
{

/* TUTTI_OPAQUE for a dtype that the library lacks. */
inline tutti_type type_of(at::ScalarType dtype)
{
    switch (dtype) {
        /* clang-format off */
    case at::kBool: return TUTTI_BOOL;
    case at::kChar: return TUTTI_I8;
    case at::kByte: return TUTTI_U8;
    case at::kShort: return TUTTI_I16;
    case at::kUInt16: return TUTTI_U16;
    case at::kInt: return TUTTI_I32;
    case at::kUInt32: return TUTTI_U32;
    case at::kLong: return TUTTI_I64;
    case at::kUInt64: return TUTTI_U64;
    case at::kFloat8_e4m3fn: return TUTTI_F8E4M3;
    case at::kFloat8_e5m2: return TUTTI_F8E5M2;
    case at::kHalf: return TUTTI_F16;
    case at::kBFloat16: return TUTTI_BF16;
    case at::kFloat: return TUTTI_F32;
    case at::kDouble: return TUTTI_F64;
    case at::kComplexFloat: return TUTTI_C64;
    case at::kComplexDouble: return TUTTI_C128;
    default: return TUTTI_OPAQUE;
        /* clang-format on */
    }
}

/* The type that carries a dtype unchanged. */
inline tutti_type carrier_of(at::ScalarType dtype)
{
    tutti_type type = type_of(dtype);
    if (type != TUTTI_OPAQUE)
        return type;
    size_t bytes = c10::elementSize(dtype);
    TORCH_CHECK_TYPE(bytes <= 4 && !c10::isQIntType(dtype), "Tutti cannot move tensors of ", dtype);
    return bytes == 1 ? TUTTI_U8 : bytes == 2 ? TUTTI_U16 : TUTTI_U32;
}

/* The dtype in which one is reduced. Narrow floats that the library lacks round once too, on their way back. */
inline at::ScalarType reduced_as(at::ScalarType dtype)
{
    if (type_of(dtype) != TUTTI_OPAQUE)
        return dtype;
    TORCH_CHECK_TYPE(c10::isFloat8Type(dtype) || c10::isComplexType(dtype), "Tutti cannot reduce tensors of ", dtype);
    return c10::isComplexType(dtype) ? at::kComplexFloat : at::kFloat;
}

/* An operator for one call, which keeps what it needs of it. */
class Operator
{
  public:
    Operator(tutti_comm *comm, const c10d::ReduceOp &op, at::ScalarType dtype)
    {
        static constexpr tutti_op built_in[] = {TUTTI_SUM, TUTTI_AVG,  TUTTI_PROD, TUTTI_MIN,
                                                TUTTI_MAX, TUTTI_BAND, TUTTI_BOR,  TUTTI_BXOR};
        static_assert(c10d::ReduceOp::BXOR == 7 && c10d::ReduceOp::PREMUL_SUM == std::size(built_in));
        if (op.op_ < c10d::ReduceOp::PREMUL_SUM) {
            handle_ = built_in[op.op_];
            return;
        }
        check(tutti_op_create_premul_sum(comm, factor(op, dtype).const_data_ptr(), type_of(dtype), &handle_));
        owner_ = comm;
    }

    Operator(Operator &&other) noexcept : handle_(other.handle_), owner_(std::exchange(other.owner_, nullptr))
    {
    }

    ~Operator()
    {
        if (owner_)
            tutti_op_destroy(owner_, handle_);
    }

    operator tutti_op() const
    {
        return handle_;
    }

  private:
    static at::Tensor factor(const c10d::ReduceOp &op, at::ScalarType dtype)
    {
        const auto *given = dynamic_cast<const c10d::NCCLPreMulSumSupplement *>(op.supplement_.get());
        TORCH_CHECK_VALUE(op.op_ == c10d::ReduceOp::PREMUL_SUM && given, "Tutti: this ReduceOp lacks its factor");
        at::Tensor exact = given->tensor_factor.defined() ? given->tensor_factor.cpu()
                                                          : at::scalar_tensor(given->double_factor, at::kDouble);
        at::Tensor rounded = exact.to(dtype);
        TORCH_CHECK_VALUE(!c10::isIntegralType(dtype, true) || rounded.to(at::kDouble).equal(exact.to(at::kDouble)),
                          "Tutti: the factor of PREMUL_SUM, ", exact.item(), ", is not a value of ", dtype);
        return rounded;
    }

    tutti_op handle_ = TUTTI_SUM;
    tutti_comm *owner_ = nullptr;
};

} // namespace tutti_torch
