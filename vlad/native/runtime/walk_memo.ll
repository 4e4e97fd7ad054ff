; A memo for one deep walk over two values at once. Values may share parts, and without a memo a shared part
; would be walked once for each path to it, which can take exponential time.
;
; At the context's word MEMO lie the number of the present walk, its count of visits, and a hash table of
; entries (walk, a, b, answer). An entry of an earlier walk counts as empty, so clearing takes constant time.
; A collision only loses an entry, and a short walk does not touch the hash table at all.
define internal void @vlad.memo.clear(ptr %context) nounwind {
  %walks = getelementptr i64, ptr %context, i64 $MEMO
  %visits = getelementptr i64, ptr %walks, i64 1
  %last = load i64, ptr %walks
  %this = add i64 %last, 1
  store i64 %this, ptr %walks
  store i64 0, ptr %visits
  ret void
}

; The answer that is stored for a and b. If there is none, it stores %answer and gives 0.
define internal i64 @vlad.memo.look_up(ptr %context, i64 %a, i64 %b, i64 %answer) nounwind {
start:
  %walks = getelementptr i64, ptr %context, i64 $MEMO
  %visits = getelementptr i64, ptr %walks, i64 1
  %so.far = load i64, ptr %visits
  %more = add i64 %so.far, 1
  store i64 %more, ptr %visits
  %short = icmp ult i64 %so.far, 64
  br i1 %short, label %none, label %look
look:
  %mixed.b = mul i64 %b, 31
  %mixed = add i64 %a, %mixed.b
  %scrambled = mul i64 %mixed, -7046029254386353131
  %index = lshr i64 %scrambled, $MEMO_SHIFT
  %entries = getelementptr i64, ptr %walks, i64 2
  %entry = getelementptr [4 x i64], ptr %entries, i64 %index
  %entry.a = getelementptr i64, ptr %entry, i64 1
  %entry.b = getelementptr i64, ptr %entry, i64 2
  %entry.answer = getelementptr i64, ptr %entry, i64 3
  %this = load i64, ptr %walks
  %stored.walk = load i64, ptr %entry
  %stored.a = load i64, ptr %entry.a
  %stored.b = load i64, ptr %entry.b
  %same.walk = icmp eq i64 %stored.walk, %this
  %same.a = icmp eq i64 %stored.a, %a
  %same.b = icmp eq i64 %stored.b, %b
  %same.pair = and i1 %same.a, %same.b
  %found = and i1 %same.walk, %same.pair
  br i1 %found, label %known, label %insert
known:
  %stored = load i64, ptr %entry.answer
  ret i64 %stored
insert:
  store i64 %this, ptr %entry
  store i64 %a, ptr %entry.a
  store i64 %b, ptr %entry.b
  store i64 %answer, ptr %entry.answer
  br label %none
none:
  ret i64 0
}
