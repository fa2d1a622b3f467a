/* The whole backend: the dense collectives, and what is made of messages or of several calls. */
#pragma once

#include "collectives.h"

#include <c10/util/hash.h>

namespace tutti_torch
{

constexpr CallKind SEND = {OpType::SEND, "tutti:send", "send"};
constexpr CallKind RECV = {OpType::RECV, "tutti:recv", "recv"};
constexpr CallKind RECV_ANY = {OpType::RECVANYSOURCE, "tutti:recvAnySource", "recv"};
constexpr CallKind ROLL_CALL = {OpType::RECV, "tutti:monitored_barrier", "recv"};

class Backend final : public Collectives
{
  public:
    using Collectives::Collectives;

    Handle allreduce(Tensors &tensors, const c10d::AllreduceOptions &options) override
    {
        if (tensors.size() == 1 && tensors[0].is_sparse())
            return allreduce_within(&tensors[0], {align_sparse(tensors[0], options.timeout)}, options);
        return allreduce_within(nullptr, tensors, options);
    }

    Handle send(Tensors &tensors, int peer, int tag) override
    {
        return send_tagged(only(tensors), peer, static_cast<uint32_t>(tag));
    }

    Handle recv(Tensors &tensors, int peer, int tag) override
    {
        return receive(RECV, only(tensors), rank_from(peer), static_cast<uint32_t>(tag));
    }

    Handle recvAnysource(Tensors &tensors, int tag) override
    {
        return receive(RECV_ANY, only(tensors), TUTTI_ANY_SOURCE, static_cast<uint32_t>(tag));
    }

    /* Rank 0 calls the roll. If ranks are absent it fails the group, so that the others learn who. */
    void monitoredBarrier(const c10d::BarrierOptions &options, bool wait_all_ranks) override
    {
        at::Tensor nothing = at::empty({0}, at::kByte);
        if (rank_ != 0) {
            send_tagged(nothing, 0, ROLL_CALL_TAG)->wait();
            receive(ROLL_CALL, nothing, 0, ROLL_CALL_TAG)->wait();
            return;
        }
        call_roll(nothing, options.timeout == c10d::kUnsetTimeout ? timeout_.load() : options.timeout, wait_all_ranks);
        for (int peer = 1; peer < size_; peer++)
            send_tagged(nothing, peer, ROLL_CALL_TAG)->wait();
    }

    bool supportsSplitting() const override
    {
        return true;
    }

    /* Every rank of this group calls it, those outside all parts with the ranks of another's. PyTorch may ask again
     * for the next kind of device, and on some ranks alone. */
    intrusive_ptr<c10d::Backend> split(const intrusive_ptr<c10d::Store> &, const std::vector<int> &ranks,
                                       const intrusive_ptr<Options> &options) override
    {
        if (options->group_name == last_part_name_)
            return last_part_.lock();
        auto place = std::ranges::find(ranks, rank_);
        int color = place == ranks.end() ? TUTTI_NO_COLOR : ranks.front();
        int key = static_cast<int>(place - ranks.begin());
        auto part =
            adopt(offspring([&](tutti_comm **out) { return tutti_comm_split(comm_, color, key, out); }), options);
        last_part_name_ = options->group_name;
        last_part_ = part;
        return part;
    }

    bool supportsShrinking() const override
    {
        return true;
    }

    intrusive_ptr<c10d::Backend> shrink(const std::vector<int64_t> &excluded, int,
                                        const intrusive_ptr<Options> &options) override
    {
        std::vector<int> ranks(excluded.size());
        std::ranges::transform(excluded, ranks.begin(), [this](int64_t rank) { return rank_from(rank); });
        int count = static_cast<int>(ranks.size());
        auto shrunk = adopt(
            offspring([&](tutti_comm **rest) { return tutti_comm_shrink(comm_, ranks.data(), count, rest); }), options);
        /* PyTorch numbers the survivors by the list alone. */
        TORCH_CHECK_WITH(DistBackendError, shrunk->getSize() == size_ - count, "Tutti: ", size_ - shrunk->getSize(),
                         " ranks are gone, but shrink_group() was told of ", count);
        return shrunk;
    }

  private:
    static constexpr uint64_t ROLL_CALL_TAG = uint64_t{1} << 32; /* above all of PyTorch's */

    Handle send_tagged(const at::Tensor &tensor, int peer, uint64_t tag)
    {
        return message(SEND, tensor, Use::READ, c10d::kUnsetTimeout,
                       [&](Buffer src, tutti_type type, tutti_envelope *, tutti_request *request) {
                           return tutti_send(comm_, src.data, src.count, type, peer, tag, request);
                       });
    }

    /* A shorter message leaves the rest of the tensor as it is. */
    Handle receive(CallKind kind, const at::Tensor &tensor, int peer, uint64_t tag,
                   milliseconds timeout = c10d::kUnsetTimeout)
    {
        return message(kind, tensor, Use::UPDATE, timeout,
                       [&](Buffer dst, tutti_type type, tutti_envelope *envelope, tutti_request *request) {
                           return tutti_recv(comm_, dst.data, dst.count, type, peer, tag, envelope, request);
                       });
    }

    void call_roll(const at::Tensor &nothing, milliseconds timeout, bool names_all)
    {
        Clock::time_point deadline = Clock::now() + timeout;
        std::vector<Handle> answers;
        for (int peer = 1; peer < size_; peer++)
            answers.push_back(receive(ROLL_CALL, nothing, peer, ROLL_CALL_TAG, timeout + timeout_.load()));
        std::vector<int> absent;
        std::string cause;
        for (int peer = 1; peer < size_ && (names_all || absent.empty()); peer++) {
            try {
                answers[peer - 1]->wait(std::max(std::chrono::ceil<milliseconds>(deadline - Clock::now()), 1ms));
            } catch (const c10::DistBackendError &error) {
                absent.push_back(peer);
                if (answers[peer - 1]->exception())
                    cause = c10::str(". ", error.msg());
            }
        }
        if (absent.empty())
            return;
        /* Programs look for these words, which are the same with Gloo. */
        std::string verdict = c10::str(names_all ? "Ranks " : "Rank ", c10::Join(", ", absent),
                                       " failed to pass monitoredBarrier in ", timeout.count(), " ms", cause);
        fail(verdict.c_str());
        C10_THROW_ERROR(DistBackendError, "Tutti: " + verdict);
    }

    /* Gives a sparse tensor every index that any rank has, and returns its values, which then reduce as dense ones. */
    at::Tensor align_sparse(const at::Tensor &tensor, milliseconds timeout)
    {
        at::NoGradGuard unseen;
        c10d::AllgatherOptions blocking;
        blocking.timeout = timeout;
        blocking.asyncOp = false;
        at::Tensor own = tensor.coalesce();
        Splits counts = gather_entry_counts(own, blocking);
        int64_t total = std::reduce(counts.begin(), counts.end());

        at::Tensor indices = at::empty({total, own.sparse_dim()}, own._indices().options());
        Lists outputs = {indices.split_with_sizes(counts)};
        Tensors inputs = {own._indices().t()};
        allgather(outputs, inputs, blocking);

        std::vector<int64_t> shape = own._values().sizes().vec();
        shape[0] = total;
        at::Tensor values = own._values().new_zeros(shape);
        values.split_with_sizes(counts)[rank_].copy_(own._values());
        tensor.copy_(at::_sparse_coo_tensor_unsafe(indices.t(), values, own.sizes(), own.options()).coalesce());
        return tensor._values();
    }

    Splits gather_entry_counts(const at::Tensor &own, const c10d::AllgatherOptions &blocking)
    {
        auto shape = static_cast<int64_t>(c10::get_hash(own.sizes(), own.sparse_dim()));
        at::Tensor mine = at::tensor({own._nnz(), shape});
        at::Tensor all = mine.new_empty({size_, 2});
        all_gather_single(all, mine, blocking);
        auto rows = all.accessor<int64_t, 2>();
        Splits counts;
        for (int rank = 0; rank < size_; rank++) {
            TORCH_CHECK_WITH(DistBackendError, rows[rank][1] == shape, "Tutti: calls disagree in all_reduce: rank ",
                             rank_, " passed a sparse tensor of shape ", own.sizes(), " with ", own.sparse_dim(),
                             " sparse dimensions, but rank ", rank, " another");
            counts.push_back(rows[rank][0]);
        }
        return counts;
    }

    intrusive_ptr<c10d::Backend> adopt(tutti_comm *comm, const intrusive_ptr<Options> &options) const
    {
        if (!comm)
            return nullptr;
        auto child = c10::make_intrusive<Backend>(comm, own_timeout_);
        child->setTimeout(options ? options->timeout : timeout_.load());
        return child;
    }

    std::optional<std::string> last_part_name_;
    c10::weak_intrusive_ptr<c10d::Backend> last_part_{intrusive_ptr<c10d::Backend>()};
};

} // namespace tutti_torch
