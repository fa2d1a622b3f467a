/* PyTorch's collectives on dense tensors, each as the library's call of the same meaning.
 *
 * Ranks must agree on the form of a call, and one cannot know that another's blocks are even. So whatever may be uneven
 * always takes the `v` form. */
#pragma once

#include "group.h"

#include <torch/headeronly/version.h>

#define PYTORCH_SINCE(major, minor) (TORCH_VERSION_MAJOR * 1000 + TORCH_VERSION_MINOR >= (major)*1000 + (minor))

#if !PYTORCH_SINCE(2, 14)
#define all_gather_single _allgather_base
#define all_gather_single_coalesced allgather_into_tensor_coalesced
#define reduce_scatter_single _reduce_scatter_base
#define reduce_scatter_single_coalesced reduce_scatter_tensor_coalesced
#define all_to_all_single alltoall_base
#endif

namespace tutti_torch
{

using c10d::OpType;
using Lists = std::vector<Tensors>;
using Splits = std::vector<int64_t>;

constexpr CallKind BARRIER = {OpType::BARRIER, "tutti:barrier", "barrier"};
constexpr CallKind BROADCAST = {OpType::BROADCAST, "tutti:broadcast", "broadcast"};
constexpr CallKind REDUCE = {OpType::REDUCE, "tutti:reduce", "reduce"};
constexpr CallKind ALL_REDUCE = {OpType::ALLREDUCE, "tutti:all_reduce", "allreduce"};
constexpr CallKind ALL_GATHER = {OpType::ALLGATHER, "tutti:all_gather", "allgather"};
constexpr CallKind GATHER = {OpType::GATHER, "tutti:gather", "gather"};
constexpr CallKind SCATTER = {OpType::SCATTER, "tutti:scatter", "scatter"};
constexpr CallKind REDUCE_SCATTER = {OpType::REDUCE_SCATTER, "tutti:reduce_scatter", "reduce_scatter"};
constexpr CallKind ALL_TO_ALL = {OpType::ALLTOALL, "tutti:all_to_all", "alltoall"};

class Collectives : public Group
{
    /* ---- Descriptions that a call shares with its coalesced form ---- */

    auto describe_allreduce(Operands &operands, const at::Tensor &tensor, const c10d::ReduceOp &reduction)
    {
        tutti_type type = operands.reduced(tensor);
        Buffer both = operands.buffer(tensor, Use::UPDATE);
        return [=, this, op = Operator(comm_, reduction, operands.working_dtype())](tutti_request *request) {
            return tutti_allreduce(comm_, both.data, both.data, both.count, type, op, request);
        };
    }

    auto describe_allgather(Operands &operands, const at::Tensor &output, const at::Tensor &input)
    {
        check_whole(output, input);
        tutti_type type = operands.moved(input);
        Buffer src = operands.buffer(input, Use::READ);
        Buffer dst = operands.buffer(output, Use::WRITE, is_own_block(input, output));
        return [=, this](tutti_request *request) {
            return tutti_allgather(comm_, src.data, dst.data, src.count, type, request);
        };
    }

    auto describe_allgather(Operands &operands, const Tensors &outputs, const at::Tensor &input)
    {
        tutti_type type = operands.moved(input);
        Buffer src = operands.buffer(input, Use::READ);
        return [=, this, dst = operands.scattered(by_rank(outputs), Use::WRITE)](tutti_request *request) {
            return tutti_allgatherv(comm_, src.data, src.count, dst.data, dst.counts.data(), dst.offsets.data(), type,
                                    request);
        };
    }

    auto describe_reduce_scatter(Operands &operands, const at::Tensor &output, const at::Tensor &input,
                                 const c10d::ReduceOp &reduction)
    {
        check_whole(input, output);
        tutti_type type = operands.reduced(input);
        Buffer src = operands.buffer(input, Use::READ);
        Buffer dst = operands.buffer(output, Use::WRITE, is_own_block(output, input));
        return [=, this, op = Operator(comm_, reduction, operands.working_dtype())](tutti_request *request) {
            return tutti_reduce_scatter(comm_, src.data, dst.data, dst.count, type, op, request);
        };
    }

    auto describe_alltoall(tutti_type type, Blocks from, Blocks to)
    {
        return [this, type, src = std::move(from), dst = std::move(to)](tutti_request *request) {
            return tutti_alltoallv(comm_, src.data, src.counts.data(), src.offsets.data(), dst.data, dst.counts.data(),
                                   dst.offsets.data(), type, request);
        };
    }

    /* `describe(i)` for each i below `count`, as one group. Its end reports a call that was refused. */
    template <typename Describe> static auto together(size_t count, Describe describe)
    {
        std::vector<decltype(describe(0))> described;
        described.reserve(count);
        for (size_t i = 0; i < count; i++)
            described.push_back(describe(i));
        return [starts = std::move(described)](tutti_request *request) {
            tutti_group_start();
            for (const auto &start : starts)
                start(nullptr);
            return tutti_group_end(request);
        };
    }

  public:
    using Group::Group;

    Handle barrier(const c10d::BarrierOptions &options) override
    {
        return collective(BARRIER, {}, options, [&](Operands &) {
            return [this](tutti_request *request) { return tutti_barrier(comm_, request); };
        });
    }

    Handle broadcast(Tensors &tensors, const c10d::BroadcastOptions &options) override
    {
        return collective(BROADCAST, tensors, options, [&](Operands &operands) {
            int root = rank_from(options.rootRank);
            tutti_type type = operands.moved(only(tensors));
            Buffer both = operands.buffer(tensors[0], root == rank_ ? Use::READ : Use::WRITE);
            operands.report(tensors[0]);
            return [=, this](tutti_request *request) {
                return tutti_broadcast(comm_, both.data, both.data, both.count, type, root, request);
            };
        });
    }

    Handle reduce(Tensors &tensors, const c10d::ReduceOptions &options) override
    {
        return collective(REDUCE, tensors, options, [&](Operands &operands) {
            int root = rank_from(options.rootRank);
            tutti_type type = operands.reduced(only(tensors));
            Buffer both = operands.buffer(tensors[0], root == rank_ ? Use::UPDATE : Use::READ);
            operands.report(tensors[0]);
            return [=, this, op = Operator(comm_, options.reduceOp, operands.working_dtype())](tutti_request *request) {
                return tutti_reduce(comm_, both.data, both.data, both.count, type, op, root, request);
            };
        });
    }

    /* The call's result is `whole`, if the one tensor is only a part of that. */
    Handle allreduce_within(const at::Tensor *whole, const Tensors &tensors, const c10d::AllreduceOptions &options)
    {
        return collective(ALL_REDUCE, tensors, options, [&](Operands &operands) {
            auto start = describe_allreduce(operands, only(tensors), options.reduceOp);
            if (whole)
                operands.report(*whole);
            return start;
        });
    }

    Handle allreduce_coalesced(Tensors &tensors, const c10d::AllreduceCoalescedOptions &options) override
    {
        return collective(ALL_REDUCE, tensors, options, [&](Operands &operands) {
            return together(tensors.size(),
                            [&](size_t i) { return describe_allreduce(operands, tensors[i], options.reduceOp); });
        });
    }

    Handle allgather(Lists &outputs, Tensors &inputs, const c10d::AllgatherOptions &options) override
    {
        return collective(ALL_GATHER, inputs, options, [&](Operands &operands) {
            return describe_allgather(operands, only(outputs), only(inputs));
        });
    }

    /* Here `outputs` has a list for each rank. */
    Handle allgather_coalesced(Lists &outputs, Tensors &inputs, const c10d::AllgatherOptions &options) override
    {
        return collective(ALL_GATHER, inputs, options, [&](Operands &operands) {
            return together(inputs.size(), [&](size_t i) {
                Tensors column;
                for (const Tensors &row : outputs)
                    column.push_back(paired(row, inputs)[i]);
                return describe_allgather(operands, column, inputs[i]);
            });
        });
    }

    Handle all_gather_single(at::Tensor &output, at::Tensor &input, const c10d::AllgatherOptions &options) override
    {
        return collective(ALL_GATHER, input, options,
                          [&](Operands &operands) { return describe_allgather(operands, output, input); });
    }

    Handle all_gather_single_coalesced(Tensors &outputs, Tensors &inputs,
                                       const c10d::AllgatherOptions &options) override
    {
        return collective(ALL_GATHER, inputs, options, [&](Operands &operands) {
            return together(paired(outputs, inputs).size(),
                            [&](size_t i) { return describe_allgather(operands, outputs[i], inputs[i]); });
        });
    }

    Handle gather(Lists &outputs, Tensors &inputs, const c10d::GatherOptions &options) override
    {
        return collective(GATHER, inputs, options, [&](Operands &operands) {
            int root = rank_from(options.rootRank);
            tutti_type type = operands.moved(only(inputs));
            Buffer src = operands.buffer(inputs[0], Use::READ);
            Blocks dst = root == rank_ ? operands.scattered(by_rank(only(outputs)), Use::WRITE) : Blocks{};
            return [=, this](tutti_request *request) {
                return tutti_gatherv(comm_, src.data, src.count, dst.data, dst.counts.data(), dst.offsets.data(), type,
                                     root, request);
            };
        });
    }

#if PYTORCH_SINCE(2, 14)
    Handle gather_single(at::Tensor &output, at::Tensor &input, const c10d::GatherOptions &options) override
    {
        return collective(GATHER, input, options, [&](Operands &operands) {
            int root = rank_from(options.rootRank);
            if (root == rank_)
                check_whole(output, input);
            tutti_type type = operands.moved(input);
            Buffer src = operands.buffer(input, Use::READ);
            Buffer dst = root == rank_ ? operands.buffer(output, Use::WRITE, is_own_block(input, output)) : Buffer{};
            return [=, this](tutti_request *request) {
                return tutti_gather(comm_, src.data, dst.data, src.count, type, root, request);
            };
        });
    }
#endif

    Handle scatter(Tensors &outputs, Lists &inputs, const c10d::ScatterOptions &options) override
    {
        return collective(SCATTER, inputs.empty() ? outputs : inputs[0], options, [&](Operands &operands) {
            int root = rank_from(options.rootRank);
            tutti_type type = operands.moved(only(outputs));
            Blocks src = root == rank_ ? operands.scattered(by_rank(only(inputs)), Use::READ) : Blocks{};
            Buffer dst = operands.buffer(outputs[0], Use::WRITE);
            return [=, this](tutti_request *request) {
                return tutti_scatterv(comm_, src.data, src.counts.data(), src.offsets.data(), dst.data, dst.count, type,
                                      root, request);
            };
        });
    }

    Handle reduce_scatter(Tensors &outputs, Lists &inputs, const c10d::ReduceScatterOptions &options) override
    {
        return collective(REDUCE_SCATTER, outputs, options, [&](Operands &operands) {
            const Tensors &parts = by_rank(only(inputs));
            TORCH_CHECK_VALUE(only(outputs).numel() == parts[rank_].numel(), "Tutti: the output has ",
                              outputs[0].numel(), " elements, but the input for this rank has ", parts[rank_].numel());
            tutti_type type = operands.reduced(outputs[0]);
            Blocks src = operands.packed(parts, Use::READ);
            Buffer dst = operands.buffer(outputs[0], Use::WRITE);
            return [=, this, op = Operator(comm_, options.reduceOp, operands.working_dtype())](tutti_request *request) {
                return tutti_reduce_scatterv(comm_, src.data, dst.data, src.counts.data(), type, op, request);
            };
        });
    }

    Handle reduce_scatter_single(at::Tensor &output, at::Tensor &input,
                                 const c10d::ReduceScatterOptions &options) override
    {
        return collective(REDUCE_SCATTER, input, options, [&](Operands &operands) {
            return describe_reduce_scatter(operands, output, input, options.reduceOp);
        });
    }

    Handle reduce_scatter_single_coalesced(Tensors &outputs, Tensors &inputs,
                                           const c10d::ReduceScatterOptions &options) override
    {
        return collective(REDUCE_SCATTER, inputs, options, [&](Operands &operands) {
            return together(paired(outputs, inputs).size(), [&](size_t i) {
                return describe_reduce_scatter(operands, outputs[i], inputs[i], options.reduceOp);
            });
        });
    }

    Handle alltoall(Tensors &outputs, Tensors &inputs, const c10d::AllToAllOptions &options) override
    {
        return collective(ALL_TO_ALL, inputs, options, [&](Operands &operands) {
            tutti_type type = operands.moved(by_rank(inputs)[0]);
            Blocks src = operands.scattered(inputs, Use::READ);
            return describe_alltoall(type, std::move(src), operands.scattered(by_rank(outputs), Use::WRITE));
        });
    }

    Handle all_to_all_single(at::Tensor &output, at::Tensor &input, Splits &output_splits, Splits &input_splits,
                             const c10d::AllToAllOptions &options) override
    {
        return collective(ALL_TO_ALL, input, options, [&](Operands &operands) {
            tutti_type type = operands.moved(input);
            Blocks src = split_rows(input, input_splits, operands.buffer(input, Use::READ));
            Blocks dst = split_rows(output, output_splits, operands.buffer(output, Use::WRITE));
            return describe_alltoall(type, std::move(src), std::move(dst));
        });
    }

  protected:
    /* ---- Checks ---- */

    template <typename T> static const T &only(const std::vector<T> &list)
    {
        TORCH_CHECK_VALUE(list.size() == 1, "Tutti takes one tensor, or one list, from each rank, not ", list.size());
        return list[0];
    }

    int rank_from(int64_t rank) const
    {
        TORCH_CHECK_VALUE(0 <= rank && rank < size_, "Tutti: there is no rank ", rank, " in a group of ", size_);
        return static_cast<int>(rank);
    }

  private:
    const Tensors &by_rank(const Tensors &list) const
    {
        TORCH_CHECK_VALUE(std::ssize(list) == size_, "Tutti: a list needs a tensor for each of ", size_,
                          " ranks, but has ", list.size());
        return list;
    }

    static const Tensors &paired(const Tensors &outputs, const Tensors &inputs)
    {
        TORCH_CHECK_VALUE(outputs.size() == inputs.size(), "Tutti: ", inputs.size(),
                          " inputs need as many outputs, not ", outputs.size());
        return outputs;
    }

    void check_whole(const at::Tensor &whole, const at::Tensor &part) const
    {
        TORCH_CHECK_VALUE(whole.numel() == size_ * part.numel(), "Tutti: ", size_, " ranks with ", part.numel(),
                          " elements each need a tensor of ", size_ * part.numel(), ", not of ", whole.numel());
    }

    bool is_own_block(const at::Tensor &part, const at::Tensor &whole) const
    {
        return part.is_alias_of(whole) && part.storage_offset() == whole.storage_offset() + rank_ * part.numel();
    }

    /* No splits mean even ones. */
    Blocks split_rows(const at::Tensor &tensor, const Splits &splits, Buffer buffer) const
    {
        int64_t rows = tensor.size(0);
        TORCH_CHECK_VALUE(splits.empty() ? rows % size_ == 0 : std::ssize(splits) == size_, "Tutti cannot cut ", rows,
                          " rows for ", size_, " ranks ",
                          splits.empty() ? "evenly" : c10::str("as ", at::IntArrayRef(splits)));
        Blocks blocks{buffer.data, {}, {}};
        size_t row_count = rows ? buffer.count / rows : 0;
        int64_t left = rows;
        for (int rank = 0; rank < size_ && left >= 0; rank++) {
            int64_t share = splits.empty() ? rows / size_ : splits[rank];
            left = share < 0 ? -1 : left - share;
            blocks.counts.push_back(share * row_count);
        }
        TORCH_CHECK_VALUE(left == 0, "Tutti: the splits ", at::IntArrayRef(splits), " do not divide a tensor of ", rows,
                          " rows");
        blocks.offsets = Operands::running_sums(blocks.counts);
        return blocks;
    }
};

} // namespace tutti_torch
