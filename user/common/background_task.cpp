#include "user/common/background_task.hpp"

#include <cstdlib>
#include <exception>
#include <new>

namespace weir {
namespace {

constexpr std::size_t emergency_bytes = std::size_t{8} << 20; // Never touched, so never resident.

std::atomic<void*> emergency_memory;
std::atomic<bool> task_is_running;
thread_local bool is_task_thread;

/// The new-handler. It fails a task's allocation, but has other threads try theirs again.
void find_memory() {
    if (is_task_thread)
        throw std::bad_alloc();
    if (void* memory = emergency_memory.exchange(nullptr))
        std::free(memory);
    else if (task_is_running) // The task will soon fail too, and free its memory.
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    else
        throw std::bad_alloc();
}

void set_memory_aside() {
    if (emergency_memory == nullptr)
        emergency_memory = std::malloc(emergency_bytes);
    std::set_new_handler(find_memory);
}

} // namespace

BackgroundTask::BackgroundTask(const std::function<void()>& wake)
    : worker_(
          [wake](Task& task) {
              task_is_running = is_task_thread = true;
              task();
              task_is_running = false;
              wake();
          },
          Duration::zero()) {
    set_memory_aside();
}

void BackgroundTask::start(std::function<Continuation()> work) {
    set_memory_aside();
    // An exception travels in the continuation. In the future itself it would have two owners, and
    // ThreadSanitizer cannot see the reference count that makes that safe.
    Task task([work = std::move(work)]() -> Continuation {
        try {
            return work();
        } catch (...) {
            return [error = std::current_exception()] { std::rethrow_exception(error); };
        }
    });
    std::future<Continuation> result = task.get_future();
    worker_.offer(std::move(task), 2); // The previous task may still be returning.
    result_ = std::move(result);
}

} // namespace weir
