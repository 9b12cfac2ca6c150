#pragma once

#include <memory>

#include "core/containers/lru.hpp"
#include "core/function_ref.hpp"
#include "core/threads/mutex.hpp"
#include "storage/background.hpp"

namespace gridstream {

/// The process's latest answers of one type, by a digest of the question. An archive asks ecCodes or PROJ the same few
/// things a million times, and each takes it a millisecond. Thread-safe.
template <class Answer, Index kCapacity>
class Memo {
 public:
  static std::shared_ptr<const Answer> recall(Index key, FunctionRef<Answer()> work_out) {
    Memo& memo = of_this_process<Memo>();
    const MutexLock lock{memo.mutex_};
    if (const auto* known = memo.answers_.find(key)) return *known;
    return memo.answers_.insert(key, std::make_shared<const Answer>(work_out()));
  }

 private:
  /// Held while an answer is worked out, so that it is worked out once. It is taken before ecCodes' mutex.
  Mutex mutex_;
  Lru<Index, std::shared_ptr<const Answer>> answers_ GUARDED_BY(mutex_){kCapacity};
};

}  // namespace gridstream
