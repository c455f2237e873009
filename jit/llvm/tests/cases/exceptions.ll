; Invokes share a landing pad whose phi tells them apart, behind a frame that only cleans up.
; emits: catch ptr @_ZTIi
; emits: filter [0 x ptr] zeroinitializer
; run: catch 0 0 = 3
; run: catch 1 0 = 111
; run: catch 0 1 = 122
@_ZTIi = external constant ptr
@cleanups = global i64 0
declare ptr @__cxa_allocate_exception(i64)
declare void @__cxa_throw(ptr, ptr, ptr)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare i32 @__gxx_personality_v0(...)

define i64 @throw_if(i64 %flag) personality ptr @__gxx_personality_v0 {
  %throws = icmp ne i64 %flag, 0
  br i1 %throws, label %throw, label %return
throw:
  %object = call ptr @__cxa_allocate_exception(i64 4)
  invoke void @__cxa_throw(ptr %object, ptr @_ZTIi, ptr null) to label %return unwind label %cleanup
cleanup:
  %exception = landingpad { ptr, i32 } cleanup
  atomicrmw add ptr @cleanups, i64 1 seq_cst
  resume { ptr, i32 } %exception
return:
  ret i64 3
}

define i64 @catch(i64 %first, i64 %second) personality ptr @__gxx_personality_v0 {
entry:
  invoke i64 @throw_if(i64 %first) to label %again unwind label %pad
again:
  %result = invoke i64 @throw_if(i64 %second) to label %done unwind label %pad
pad:
  %site = phi i64 [110, %entry], [120, %again]
  %exception = landingpad { ptr, i32 } catch ptr @_ZTIi filter [0 x ptr] zeroinitializer
  %object = extractvalue { ptr, i32 } %exception, 0
  %selector = extractvalue { ptr, i32 } %exception, 1
  call ptr @__cxa_begin_catch(ptr %object)
  call void @__cxa_end_catch()
  %int = call i32 @llvm.eh.typeid.for.p0(ptr @_ZTIi)
  %is_int = icmp eq i32 %selector, %int
  %cleanups = load i64, ptr @cleanups
  %sum = add i64 %site, %cleanups
  %caught = select i1 %is_int, i64 %sum, i64 -1
  br label %done
done:
  %outcome = phi i64 [%result, %again], [%caught, %pad]
  ret i64 %outcome
}
