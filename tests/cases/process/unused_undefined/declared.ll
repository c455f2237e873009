declare void @never()
