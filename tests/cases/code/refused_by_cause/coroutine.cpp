#include <coroutine>

extern "C" int printf(const char *, ...);

struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

Task show(int number) {
  printf("%d\n", number);
  co_return;
}

int main() { show(7).handle.resume(); }
