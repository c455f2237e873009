# However a program ends by itself, the cache is written, and a child of vfork leaves that to its parent.
bitcode end.c
for way in return exit quick_exit _exit _Exit exit_group pthread_exit handler execv execlp failed_exec; do
  samovar run --cache-dir "$way" --stats "$way.json" end.bc -- "$way" >out || fail "$way: status $?"
  [[ $(<out) == ended ]] || fail "$way: printed $(<out)"
  [[ -s $way.json ]] || fail "$way: the exit hook did not run"
  [[ -n $(find "$way" -name '*.counts.*') ]] || fail "$way: the cache is empty"
done
samovar run --stats child.json end.bc -- vfork || true
[[ ! -s child.json ]] || fail 'the child of vfork ran the exit hook'
# The monitor does not keep a process alive whose one thread has ended itself.
status=0
samovar run end.bc -- bare_exit || status=$?
((status == 7)) || fail "bare_exit: status $status"
