/* A call's tensors as the library's buffers. A tensor serves as it is if it can, and otherwise through a copy. */
#pragma once

#include "types.h"

#include <c10/util/SmallVector.h>

#include <algorithm>

namespace tutti_torch
{

using Tensors = std::vector<at::Tensor>;
using Counts = c10::SmallVector<size_t, 8>;

enum class Use { READ, WRITE, UPDATE };

struct Buffer {
    void *data = nullptr;
    size_t count = 0;
};

/* One for each rank, as the `v` forms take them. */
struct Blocks {
    void *data = nullptr;
    Counts counts;
    Counts offsets;
};

/* The unfinished calls before this one. The library keeps their order, but knows nothing of copies and streams. */
struct Predecessors {
    /* Waits for those that would otherwise lose their place before a use of `tensor`, or of a copy of it. */
    virtual void await_users(const at::Tensor &tensor, bool copied) = 0;
    virtual ~Predecessors() = default;
};

/* Name a call's inputs before its outputs. */
class Operands
{
  public:
    explicit Operands(Predecessors &predecessors) : predecessors_(predecessors)
    {
    }

    /* All tensors that follow must be of the dtype of `model`. Returns their type in the library. */
    tutti_type moved(const at::Tensor &model)
    {
        begin(model, model.scalar_type());
        return carrier_of(dtype_);
    }

    tutti_type reduced(const at::Tensor &model)
    {
        begin(model, reduced_as(model.scalar_type()));
        return type_of(working_dtype_);
    }

    /* An output may share memory with an input only `in_place`, as the library defines that. */
    Buffer buffer(const at::Tensor &tensor, Use use, bool in_place = false)
    {
        admit(tensor, use);
        bool serves = is_plain(tensor) && (use == Use::READ || in_place || !is_claimed(tensor));
        void *data = serves ? claim(tensor, use) : stage(tensor, use);
        return {data, static_cast<size_t>(tensor.numel())};
    }

    /* Blocks that lie where their tensors do, if they can. */
    Blocks scattered(const Tensors &list, Use use)
    {
        Blocks blocks = measure(list, use);
        if (!locate(list, use, blocks))
            pack(list, use, blocks);
        return blocks;
    }

    /* Blocks that follow each other. */
    Blocks packed(const Tensors &list, Use use)
    {
        Blocks blocks = measure(list, use);
        if (!locate(list, use, blocks) || blocks.offsets != running_sums(blocks.counts))
            pack(list, use, blocks);
        return blocks;
    }

    /* Makes this the call's result, in place of the tensors that it writes to. */
    void report(const at::Tensor &tensor)
    {
        results_.assign({tensor});
    }

    /* Once the call has succeeded. */
    void write_back() const
    {
        for (const auto &[tensor, copy] : write_backs_)
            assign(tensor, copy);
    }

    Tensors results() const
    {
        return {results_.begin(), results_.end()};
    }

    c10::ArrayRef<at::Tensor> held() const
    {
        return held_;
    }

    /* Whether the tensors are not yet final when the library has finished. */
    bool lags() const
    {
        return !write_backs_.empty() || !device_.is_cpu();
    }

    bool shares_storage(const at::Tensor &tensor) const
    {
        return std::ranges::any_of(held_, [&](const at::Tensor &own) { return own.is_alias_of(tensor); });
    }

    at::ScalarType working_dtype() const
    {
        return working_dtype_;
    }

    static Counts running_sums(const Counts &counts)
    {
        Counts sums(counts.size());
        std::exclusive_scan(counts.begin(), counts.end(), sums.begin(), size_t{0});
        return sums;
    }

  private:
    void begin(const at::Tensor &model, at::ScalarType working_dtype)
    {
        dtype_ = model.scalar_type();
        working_dtype_ = working_dtype;
        if (held_.empty())
            device_ = model.device();
    }

    void admit(const at::Tensor &tensor, Use use)
    {
        TORCH_CHECK_VALUE(tensor.layout() == at::kStrided && !tensor.is_nested(),
                          "Tutti takes dense tensors, and in all_reduce also sparse COO ones");
        TORCH_CHECK_VALUE(tensor.scalar_type() == dtype_, "Tutti: one call has tensors of ", dtype_, " and of ",
                          tensor.scalar_type());
        TORCH_CHECK_VALUE(tensor.device() == device_, "Tutti: one call has tensors on ", device_, " and on ",
                          tensor.device());
        held_.push_back(tensor);
        if (use == Use::READ)
            return;
        TORCH_CHECK_VALUE(tensor.is_contiguous() || has_distinct_elements(tensor),
                          "Tutti cannot write to a tensor whose elements share memory, as after expand(): clone it");
        results_.push_back(tensor);
    }

    /* Each stride must step over all that the smaller ones reach, as in every slice and permutation. */
    static bool has_distinct_elements(const at::Tensor &tensor)
    {
        c10::SmallVector<std::pair<int64_t, int64_t>, 8> axes;
        for (int64_t axis = 0; axis < tensor.dim(); axis++)
            axes.emplace_back(tensor.stride(axis), tensor.size(axis));
        std::sort(axes.begin(), axes.end());
        int64_t reach = 0;
        for (auto [stride, size] : axes) {
            if (size > 1 && stride <= reach)
                return false;
            reach += stride * (size - 1);
        }
        return true;
    }

    bool is_plain(const at::Tensor &tensor) const
    {
        return tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg() && working_dtype_ == dtype_;
    }

    static void *address(const at::Tensor &tensor, Use use)
    {
        return use == Use::READ ? const_cast<void *>(tensor.const_data_ptr()) : tensor.mutable_data_ptr();
    }

    using Span = std::pair<uintptr_t, uintptr_t>;

    static Span span_of(const at::Tensor &tensor)
    {
        auto start = reinterpret_cast<uintptr_t>(tensor.const_data_ptr());
        return {start, start + tensor.nbytes()};
    }

    bool is_claimed(const at::Tensor &tensor) const
    {
        return std::ranges::any_of(claimed_, [own = span_of(tensor)](Span other) {
            return own.first < other.second && other.first < own.second;
        });
    }

    /* Hands the tensor's own memory to the library. */
    void *claim(const at::Tensor &tensor, Use use)
    {
        predecessors_.await_users(tensor, false);
        void *data = address(tensor, use);
        claimed_.push_back(span_of(tensor));
        return data;
    }

    /* Like the library's own writes, this is hidden from autograd, and serves a parameter or an inference tensor. */
    static void assign(const at::Tensor &to, const at::Tensor &from)
    {
        at::AutoDispatchBelowADInplaceOrView unseen;
        to.copy_(from);
    }

    at::Tensor allocate(at::IntArrayRef sizes)
    {
        return held_.emplace_back(at::empty(sizes, at::dtype(working_dtype_).device(device_)));
    }

    void mirror(const at::Tensor &tensor, Use use, const at::Tensor &copy)
    {
        predecessors_.await_users(tensor, true);
        if (use != Use::WRITE)
            assign(copy, tensor);
        if (use != Use::READ)
            write_backs_.emplace_back(tensor, copy);
    }

    void *stage(const at::Tensor &tensor, Use use)
    {
        at::Tensor copy = allocate(tensor.sizes());
        mirror(tensor, use, copy);
        return copy.mutable_data_ptr();
    }

    Blocks measure(const Tensors &list, Use use)
    {
        Blocks blocks;
        for (const at::Tensor &tensor : list) {
            admit(tensor, use);
            blocks.counts.push_back(tensor.numel());
        }
        return blocks;
    }

    /* The host has one address space, so separate tensors are blocks of a buffer that begins with the lowest. */
    bool locate(const Tensors &list, Use use, Blocks &blocks)
    {
        if (!device_.is_cpu())
            return false;
        c10::SmallVector<std::pair<uintptr_t, size_t>, 8> starts;
        for (size_t rank = 0; rank < list.size(); rank++) {
            if (!is_plain(list[rank]) || (use != Use::READ && is_claimed(list[rank])))
                return false;
            if (blocks.counts[rank])
                starts.emplace_back(reinterpret_cast<uintptr_t>(address(list[rank], use)), rank);
        }
        std::sort(starts.begin(), starts.end());
        size_t element_bytes = c10::elementSize(dtype_);
        size_t end = 0;
        blocks.offsets.assign(list.size(), 0);
        for (auto [start, rank] : starts) {
            size_t distance = start - starts.front().first;
            if (distance % element_bytes || (use != Use::READ && distance < end))
                return false;
            blocks.offsets[rank] = distance / element_bytes;
            end = distance + blocks.counts[rank] * element_bytes;
        }
        for (const at::Tensor &tensor : list)
            claim(tensor, use);
        blocks.data = starts.empty() ? nullptr : reinterpret_cast<void *>(starts.front().first);
        return true;
    }

    void pack(const Tensors &list, Use use, Blocks &blocks)
    {
        blocks.offsets = running_sums(blocks.counts);
        at::Tensor whole = allocate(static_cast<int64_t>(blocks.offsets.back() + blocks.counts.back()));
        for (size_t rank = 0; rank < list.size(); rank++) {
            at::Tensor block = whole.narrow(0, static_cast<int64_t>(blocks.offsets[rank]), list[rank].numel());
            mirror(list[rank], use, block.view(list[rank].sizes()));
        }
        blocks.data = whole.mutable_data_ptr();
    }

    Predecessors &predecessors_;
    c10::SmallVector<Span, 4> claimed_;
    at::ScalarType dtype_ = at::kByte;
    at::ScalarType working_dtype_ = at::kByte;
    at::Device device_ = at::kCPU;
    c10::SmallVector<at::Tensor, 4> held_;
    c10::SmallVector<at::Tensor, 4> results_;
    std::vector<std::pair<at::Tensor, at::Tensor>> write_backs_;
};

} // namespace tutti_torch
