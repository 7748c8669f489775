builtin.module attributes {fx.symbols = #fx.literal<[["s41", 2, none, none]]>} {
  func.func private @subgraph_0(%0: !fx.tensor<f32[4]>) -> !fx.tensor<f32[4]> {
    %1 = kernel.launch(@sin_8453fe874a60, [%0]) : !fx.tensor<f32[4]>
    func.return %1 : !fx.tensor<f32[4]>
  }
  func.func private @subgraph_1(%0: !fx.tensor<f32[4]>) -> !fx.tensor<f32[4]> {
    %1 = kernel.launch(@cos_2ca617c3e080, [%0]) : !fx.tensor<f32[4]>
    func.return %1 : !fx.tensor<f32[4]>
  }
  func.func private @prepare(%conv_weight: !fx.tensor<f32[4, 2, 3, 3]>, %conv_bias: !fx.tensor<f32[4]>, %up_weight: !fx.tensor<f32[4, 4, 2, 2]>, %bn_weight: !fx.tensor<f32[4]>, %bn_bias: !fx.tensor<f32[4]>, %fc_weight: !fx.tensor<f32[4, 4]>, %fc_bias: !fx.tensor<f32[4]>, %lstm_weight_ih_l0: !fx.tensor<f32[16, 4]>, %lstm_weight_hh_l0: !fx.tensor<f32[16, 4]>, %lstm_bias_ih_l0: !fx.tensor<f32[16]>, %lstm_bias_hh_l0: !fx.tensor<f32[16]>, %bn_running_mean: !fx.tensor<f32[4]>, %bn_running_var: !fx.tensor<f32[4]>) -> (!fx.tensor<f32[2, 2, 2, 3, 3] packed "aBcde8b">, !fx.tensor<f32[4]>, !fx.tensor<f32[4, 4, 2, 2] packed "Abcd8a">, !fx.tensor<f32[4, 4] packed "Ab8a">, !fx.tensor<f32[16]>, !fx.tensor<f32[1, 1, 4, 4, 4]>, !fx.tensor<f32[1, 1, 4, 4, 4]>, !fx.tensor<bf16[4]>, !fx.tensor<bf16[1, 4, 16]>) {
    %0 = fx.add(%bn_running_var, 1.0e-05) : !fx.tensor<f32[4]>
    %1 = fx.rsqrt(%0) : !fx.tensor<f32[4]>
    %2 = fx.mul(%1, %bn_weight) : !fx.tensor<f32[4]>
    %3 = fx.reshape(%2) : !fx.tensor<f32[4, 1, 1, 1]>
    %4 = fx.mul(%conv_weight, %3) : !fx.tensor<f32[4, 2, 3, 3]>
    %5 = fx.abs(%4) : !fx.tensor<f32[4, 2, 3, 3]>
    %6 = fx.lt(%5, 1.1754943508222875e-38) : !fx.tensor<bool[4, 2, 3, 3]>
    %7 = fx.where(%6, 0.0, %4) : !fx.tensor<f32[4, 2, 3, 3]>
    %8 = fx.reshape(%7) : !fx.tensor<f32[2, 2, 2, 3, 3]>
    %9 = onednn.reorder(%8) : !fx.tensor<f32[2, 2, 2, 3, 3] packed "aBcde8b">
    %10 = fx.sub(%conv_bias, %bn_running_mean) : !fx.tensor<f32[4]>
    %11 = fx.mul(%10, %2) : !fx.tensor<f32[4]>
    %12 = fx.add(%11, %bn_bias) : !fx.tensor<f32[4]>
    %13 = fx.permute(%up_weight, [1, 0, 2, 3]) : !fx.tensor<f32[4, 4, 2, 2] strides [4, 16, 2, 1]>
    %14 = onednn.reorder(%13) : !fx.tensor<f32[4, 4, 2, 2] packed "Abcd8a">
    %15 = onednn.reorder(%fc_weight) : !fx.tensor<f32[4, 4] packed "Ab8a">
    %16 = fx.add(%lstm_bias_ih_l0, %lstm_bias_hh_l0) : !fx.tensor<f32[16]>
    %17 = fx.reshape(%lstm_weight_ih_l0) : !fx.tensor<f32[1, 1, 4, 4, 4]>
    %18 = fx.permute(%17, [0, 1, 4, 2, 3]) : !fx.tensor<f32[1, 1, 4, 4, 4] strides [4, 4, 1, 16, 4]>
    %19 = fx.copy(%18) : !fx.tensor<f32[1, 1, 4, 4, 4]>
    %20 = fx.reshape(%lstm_weight_hh_l0) : !fx.tensor<f32[1, 1, 4, 4, 4]>
    %21 = fx.permute(%20, [0, 1, 4, 2, 3]) : !fx.tensor<f32[1, 1, 4, 4, 4] strides [4, 4, 1, 16, 4]>
    %22 = fx.copy(%21) : !fx.tensor<f32[1, 1, 4, 4, 4]>
    %23 = fx.copy(%fc_bias) : !fx.tensor<bf16[4]>
    %24 = fx.copy(%fc_weight) : !fx.tensor<bf16[4, 4]>
    %25 = fx.pad(%24, before = [0, 0], after = [12, 0]) : !fx.tensor<bf16[16, 4]>
    %26 = fx.reshape(%25) : !fx.tensor<bf16[1, 16, 4]>
    %27 = fx.permute(%26, [0, 2, 1]) : !fx.tensor<bf16[1, 4, 16] strides [64, 1, 4]>
    %28 = fx.copy(%27) : !fx.tensor<bf16[1, 4, 16]>
    func.return %9, %12, %14, %15, %16, %19, %22, %23, %28 : !fx.tensor<f32[2, 2, 2, 3, 3] packed "aBcde8b">, !fx.tensor<f32[4]>, !fx.tensor<f32[4, 4, 2, 2] packed "Abcd8a">, !fx.tensor<f32[4, 4] packed "Ab8a">, !fx.tensor<f32[16]>, !fx.tensor<f32[1, 1, 4, 4, 4]>, !fx.tensor<f32[1, 1, 4, 4, 4]>, !fx.tensor<bf16[4]>, !fx.tensor<bf16[1, 4, 16]>
  }
  func.func @main(%conv_weight: !fx.tensor<f32[4, 2, 3, 3]> {fx.weight = "conv.weight"}, %conv_bias: !fx.tensor<f32[4]> {fx.weight = "conv.bias"}, %up_weight: !fx.tensor<f32[4, 4, 2, 2]> {fx.weight = "up.weight"}, %up_bias: !fx.tensor<f32[4]> {fx.weight = "up.bias"}, %bn_weight: !fx.tensor<f32[4]> {fx.weight = "bn.weight"}, %bn_bias: !fx.tensor<f32[4]> {fx.weight = "bn.bias"}, %gn_weight: !fx.tensor<f32[4]> {fx.weight = "gn.weight"}, %gn_bias: !fx.tensor<f32[4]> {fx.weight = "gn.bias"}, %ln_weight: !fx.tensor<f32[4]> {fx.weight = "ln.weight"}, %ln_bias: !fx.tensor<f32[4]> {fx.weight = "ln.bias"}, %fc_weight: !fx.tensor<f32[4, 4]> {fx.weight = "fc.weight"}, %fc_bias: !fx.tensor<f32[4]> {fx.weight = "fc.bias"}, %lstm_weight_ih_l0: !fx.tensor<f32[16, 4]> {fx.weight = "lstm.weight_ih_l0"}, %lstm_weight_hh_l0: !fx.tensor<f32[16, 4]> {fx.weight = "lstm.weight_hh_l0"}, %lstm_bias_ih_l0: !fx.tensor<f32[16]> {fx.weight = "lstm.bias_ih_l0"}, %lstm_bias_hh_l0: !fx.tensor<f32[16]> {fx.weight = "lstm.bias_hh_l0"}, %table_weight: !fx.tensor<f32[5, 4]> {fx.weight = "table.weight"}, %bn_running_mean: !fx.tensor<f32[4]> {fx.weight = "bn.running_mean"}, %bn_running_var: !fx.tensor<f32[4]> {fx.weight = "bn.running_var"}, %bn_num_batches_tracked: !fx.tensor<i64[]> {fx.weight = "bn.num_batches_tracked"}, %lifted_tensor: !fx.tensor<f32[4]> {fx.weight = "lifted_tensor_0"}, %image: !fx.tensor<f32[s41, 4, 6, 6]> {fx.name = "image"}, %ids: !fx.tensor<i64[s41, 3]> {fx.name = "ids"}, %cache: !fx.tensor<f32[4]> {fx.name = "cache"}) -> (!fx.tensor<f32[s41, 36]>, !fx.tensor<f32[s41, 3, 3]>, !fx.tensor<f32[s41, 2, 8]>, !fx.tensor<f16[s41, 3, 8]>, !fx.tensor<bf16[s41, 3, 4]>, !fx.tensor<f32[4]>, !fx.tensor<i64[u0]>, !fx.tensor<bool[s41, 3]>) {
    %0, %1, %2, %3, %4, %5, %6, %7, %8 = func.call @prepare(%conv_weight, %conv_bias, %up_weight, %bn_weight, %bn_bias, %fc_weight, %fc_bias, %lstm_weight_ih_l0, %lstm_weight_hh_l0, %lstm_bias_ih_l0, %lstm_bias_hh_l0, %bn_running_mean, %bn_running_var) : (!fx.tensor<f32[4, 2, 3, 3]>, !fx.tensor<f32[4]>, !fx.tensor<f32[4, 4, 2, 2]>, !fx.tensor<f32[4]>, !fx.tensor<f32[4]>, !fx.tensor<f32[4, 4]>, !fx.tensor<f32[4]>, !fx.tensor<f32[16, 4]>, !fx.tensor<f32[16, 4]>, !fx.tensor<f32[16]>, !fx.tensor<f32[16]>, !fx.tensor<f32[4]>, !fx.tensor<f32[4]>) -> (!fx.tensor<f32[2, 2, 2, 3, 3] packed "aBcde8b">, !fx.tensor<f32[4]>, !fx.tensor<f32[4, 4, 2, 2] packed "Abcd8a">, !fx.tensor<f32[4, 4] packed "Ab8a">, !fx.tensor<f32[16]>, !fx.tensor<f32[1, 1, 4, 4, 4]>, !fx.tensor<f32[1, 1, 4, 4, 4]>, !fx.tensor<bf16[4]>, !fx.tensor<bf16[1, 4, 16]>)
    %9 = onednn.reorder(%image) : !fx.tensor<f32[s41, 4, 6, 6] strides [144, 1, 24, 4]>
    %10 = onednn.convolution(%9, %0, %1, stride = [2, 2], pad_before = [1, 1], pad_after = [1, 1], post_ops = [hardswish(0.16666666666666666, 0.5)]) : !fx.tensor<f32[s41, 4, 3, 3] strides [36, 1, 12, 4]>
    %11 = onednn.deconvolution(%10, %2, %up_bias, stride = [2, 2]) : !fx.tensor<f32[s41, 4, 6, 6] strides [144, 1, 24, 4]>
    %12 = kernel.launch(@group_norm_silu_3fe6ea4c1135, [%11, %gn_weight, %gn_bias]) : !fx.tensor<f32[s41, 4, 6, 6] strides [144, 1, 24, 4]>
    %13 = onednn.pooling(%12, stride = [2, 2], kernel = [2, 2], kind = "max") : !fx.tensor<f32[s41, 4, 3, 3] strides [36, 1, 12, 4]>
    %14 = onednn.reorder(%12) : !fx.tensor<f32[s41, 4, 6, 6]>
    %15 = fx.pad(%14, before = [0, 0, 0, 1], after = [0, 0, 1, 0], value = 0.5) : !fx.tensor<f32[s41, 4, 7, 7]>
    %16 = onednn.reorder(%15) : !fx.tensor<f32[s41, 4, 7, 7] strides [196, 1, 28, 4]>
    %17 = onednn.pooling(%16, stride = [2, 2], kernel = [3, 3], kind = "average_with_padding") : !fx.tensor<f32[s41, 4, 3, 3] strides [36, 1, 12, 4]>
    %18 = kernel.launch(@constant_7aa3c57032dc, []) : !fx.tensor<f32[1, s41, 4]>
    %19 = fx.reshape(%18) : !fx.tensor<f32[s41, 4]>
    %20 = fx.slice(%cache, dim = 0, start = 1) : !fx.tensor<f32[2]>
    %21, %22 = kernel.launch(@add_sum_6db3e7867252, [%13, %17]) : !fx.tensor<f32[s41, 4, 3, 3]>, !fx.tensor<f32[1, 4, 1, 1]>
    %23 = fx.reshape(%22) : !fx.tensor<f32[4]>
    %24 = fx.slice(%23, dim = 0) : !fx.tensor<f32[2]>
    %25 = kernel.launch(@add_57f957b9454d, [%20, %24]) : !fx.tensor<f32[2]>
    %26, %27 = kernel.launch(@embedding_layer_norm_mul_1b0f93f3db23, [%table_weight, %ids, %ln_weight, %ln_bias, %lifted_tensor]) : !fx.tensor<f32[s41, 3, 4]>, !fx.tensor<f32[s41, 3, 4] strides [24, 8, 1]>
    %28 = fx.reshape(%26) : !fx.tensor<f32["3*s41", 4]>
    %29 = onednn.inner_product(%28, %3, %fc_bias, post_ops = [gelu_erf]) : !fx.tensor<f32["3*s41", 4]>
    %30 = fx.reshape(%29) : !fx.tensor<f32[s41, 3, 4]>
    %31 = fx.reshape(%30) : !fx.tensor<f32[s41, 1, 3, 4]>
    %32 = kernel.launch(@attention_cedf9b8df53f, [%31, %31, %31]) : !fx.tensor<f32[s41, 1, 3, 4]>
    %33 = fx.reshape(%32) : !fx.tensor<f32[s41, 3, 4]>
    %34 = fx.permute(%33, [1, 0, 2]) : !fx.tensor<f32[3, s41, 4] strides [4, 12, 1]>
    %35 = fx.reshape(%19) : !fx.tensor<f32[1, 1, s41, 4]>
    %36 = fx.reshape(%4) : !fx.tensor<f32[1, 1, 4, 4]>
    %37 = onednn.reorder(%34) : !fx.tensor<f32[3, s41, 4]>
    %38, %39, %40 = onednn.lstm(%37, %35, %35, %5, %6, %36) : !fx.tensor<f32[3, s41, 4]>, !fx.tensor<f32[1, 1, s41, 4]>, !fx.tensor<f32[1, 1, s41, 4]>
    %41 = fx.permute(%38, [1, 0, 2]) : !fx.tensor<f32[s41, 3, 4] strides [4, "4*s41", 1]>
    %42 = fx.permute(%26, [0, 2, 1]) : !fx.tensor<f32[s41, 4, 3] strides [12, 1, 4]>
    %43 = onednn.matmul(%41, %42) : !fx.tensor<f32[s41, 3, 3]>
    %44 = fx.permute(%38, [1, 2, 0]) : !fx.tensor<f32[s41, 4, 3] strides [4, 1, "4*s41"]>
    %45 = onednn.matmul(%26, %44) : !fx.tensor<f32[s41, 3, 3]>
    %46 = kernel.launch(@softmax_b9addc2888a7, [%45]) : !fx.tensor<f32[s41, 3, 3]>
    %47 = kernel.launch(@softmax_add_0196f2285131, [%43, %46]) : !fx.tensor<f32[s41, 3, 3]>
    %48 = fx.write(%20, %25) : !fx.tensor<f32[2]>
    %49 = kernel.launch(@copy_6a88720f5536, [%41]) : !fx.tensor<f32[s41, 3, 4] strides [24, 8, 1]>
    %50 = onednn.concat([%49, %27], dim = 2) : !fx.tensor<f32[s41, 3, 8]>
    %51 = kernel.launch(@copy_3ed083defb8c, [%26]) : !fx.tensor<bf16[s41, 3, 4]>
    %52 = fx.reshape(%51) : !fx.tensor<bf16["3*s41", 4]>
    %53 = fx.reshape(%7) : !fx.tensor<bf16[1, 4]>
    %54 = kernel.launch(@linear_add_8127fbb296d0, [%52, %8, %53]) : !fx.tensor<bf16["3*s41", 4]>
    %55 = fx.reshape(%54) : !fx.tensor<bf16[s41, 3, 4]>
    %56 = kernel.launch(@sum_5a20d60d2472, [%21]) : !fx.tensor<f32[1, 1, 1, 1]>
    %57 = fx.reshape(%56) : !fx.tensor<f32[]>
    %58 = kernel.launch(@gt_02c1db616034, [%57]) : !fx.tensor<bool[]>
    %59 = fx.call "higher_order.cond"(%58, @subgraph_0, @subgraph_1, [%cache]) : !fx.tensor<f32[4]>
    %60, %61 = kernel.launch(@log_reciprocal_amax_mean_f4dfd71e5466, [%50]) : !fx.tensor<f32[s41, 1, 8]>, !fx.tensor<f32[s41, 1, 8]>
    %62 = fx.expand(%60) : !fx.tensor<f32[s41, 2, 8] strides [8, 0, 1]>
    %63 = kernel.launch(@add_a1147aede706, [%62, %61]) : !fx.tensor<f32[s41, 2, 8]>
    %64 = fx.call "aten.cumsum.default"(%50, 1) : !fx.tensor<f32[s41, 3, 8]>
    %65 = kernel.launch(@copy_8f7380d53300, [%64]) : !fx.tensor<f16[s41, 3, 8]>
    %66, %67 = kernel.launch(@gt_eq_le_bitwise_or_8d1408529051, [%ids]) : !fx.tensor<bool[s41, 3]>, !fx.tensor<bool[s41, 3]>
    %68 = fx.call "aten.index.Tensor"(%ids, [%66]) effects(binds = ["u0"]) : !fx.tensor<i64[u0]>
    fx.call "aten._assert_scalar.default"(expr("(u0 >= 0)"), "Runtime assertion failed for expression u0 >= 0 on node 'ge'") effects(order = "io")
    %69 = fx.reshape(%21) : !fx.tensor<f32[s41, 36]>
    func.return %69, %47, %63, %65, %55, %59, %68, %67 : !fx.tensor<f32[s41, 36]>, !fx.tensor<f32[s41, 3, 3]>, !fx.tensor<f32[s41, 2, 8]>, !fx.tensor<f16[s41, 3, 8]>, !fx.tensor<bf16[s41, 3, 4]>, !fx.tensor<f32[4]>, !fx.tensor<i64[u0]>, !fx.tensor<bool[s41, 3]>
  }
  kernel.native @sin_8453fe874a60 : (!fx.tensor<f32[4]>) -> !fx.tensor<f32[4]> numbers <[]> attributes {digest = "eab6c7f9fd3bcf89"} {
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %4 = llvm.mlir.constant(dense<4> : vector<8xi32>) : vector<8xi32>
      %5 = llvm.mlir.constant(0) : i64
      %6 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %7 = llvm.mlir.constant(dense<0.000000e+00> : vector<8xf32>) : vector<8xf32>
      %8 = llvm.mlir.constant(4 : i32) : i32
      %9 = llvm.mlir.constant(dense<0.31830988618379069> : vector<8xf64>) : vector<8xf64>
      %10 = llvm.mlir.constant(dense<4843621399236968448> : vector<8xi64>) : vector<8xi64>
      %11 = llvm.bitcast %10 : vector<8xi64> to vector<8xf64>
      %12 = llvm.mlir.constant(dense<-3.1415926534682512> : vector<8xf64>) : vector<8xf64>
      %13 = llvm.mlir.constant(dense<-1.2154201013012384e-10> : vector<8xf64>) : vector<8xf64>
      %14 = llvm.mlir.constant(dense<2.60610273e-06> : vector<8xf32>) : vector<8xf32>
      %15 = llvm.mlir.constant(dense<-0.000198097783> : vector<8xf32>) : vector<8xf32>
      %16 = llvm.mlir.constant(dense<0.00833306927> : vector<8xf32>) : vector<8xf32>
      %17 = llvm.mlir.constant(dense<-0.166666597> : vector<8xf32>) : vector<8xf32>
      %18 = llvm.mlir.constant(dense<1.000000e+00> : vector<8xf32>) : vector<8xf32>
      %19 = llvm.mlir.constant(dense<31> : vector<8xi32>) : vector<8xi32>
      %20 = llvm.mlir.constant(dense<1232348160> : vector<8xi32>) : vector<8xi32>
      %21 = llvm.bitcast %20 : vector<8xi32> to vector<8xf32>
      %22 = llvm.mlir.constant(1) : i64
      %23 = llvm.mlir.constant(8) : i64
      %24 = llvm.getelementptr %0[%23] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %25 = llvm.load %24 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      llvm.br ^bb1
    ^bb1:
      %26 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %26, ^bb2(%1 : i64), ^bb7(%1 : i64)
    ^bb2(%27: i64):
      %28 = llvm.icmp "slt" %3, %4 : vector<8xi32>
      %29 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%6, %8, %28, %7) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %30 = llvm.fpext %29 : vector<8xf32> to vector<8xf64>
      %31 = llvm.call_intrinsic "llvm.fmuladd.v8f64"(%30, %9, %11) : (vector<8xf64>, vector<8xf64>, vector<8xf64>) -> vector<8xf64>
      %32 = llvm.fsub %31, %11 : vector<8xf64>
      %33 = llvm.call_intrinsic "llvm.fmuladd.v8f64"(%32, %12, %30) : (vector<8xf64>, vector<8xf64>, vector<8xf64>) -> vector<8xf64>
      %34 = llvm.call_intrinsic "llvm.fmuladd.v8f64"(%32, %13, %33) : (vector<8xf64>, vector<8xf64>, vector<8xf64>) -> vector<8xf64>
      %35 = llvm.fptrunc %34 : vector<8xf64> to vector<8xf32>
      %36 = llvm.fmul %35, %35 : vector<8xf32>
      %37 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%14, %36, %15) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %38 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%37, %36, %16) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %39 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%38, %36, %17) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %40 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%39, %36, %18) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %41 = llvm.fmul %35, %40 : vector<8xf32>
      %42 = llvm.bitcast %41 : vector<8xf32> to vector<8xi32>
      %43 = llvm.bitcast %31 : vector<8xf64> to vector<8xi64>
      %44 = llvm.trunc %43 : vector<8xi64> to vector<8xi32>
      %45 = llvm.shl %44, %19 : vector<8xi32>
      %46 = llvm.xor %42, %45 : vector<8xi32>
      %47 = llvm.bitcast %46 : vector<8xi32> to vector<8xf32>
      %48 = llvm.call_intrinsic "llvm.fabs.v8f32"(%29) : (vector<8xf32>) -> vector<8xf32>
      %49 = kernel.instruction "fcmp ogt"(%48, %21) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %50 = llvm.call_intrinsic "llvm.vector.reduce.or.v8i1"(%49) : (vector<8xi1>) -> i1
      llvm.cond_br %50, ^bb3, ^bb6(%47 : vector<8xf32>)
    ^bb3:
      llvm.br ^bb4(%5, %29 : i64, vector<8xf32>)
    ^bb4(%51: i64, %52: vector<8xf32>):
      %53 = kernel.instruction "extractelement"(%52, %51) : (vector<8xf32>, i64) -> f32
      %54 = llvm.call_intrinsic "llvm.sin.f32"(%53) : (f32) -> f32
      %55 = llvm.insertelement %54, %52[%51 : i64] : vector<8xf32>
      %56 = llvm.add %51, %22 : i64
      %57 = llvm.icmp "slt" %56, %23 : i64
      llvm.cond_br %57, ^bb4(%56, %55 : i64, vector<8xf32>), ^bb5(%56, %55 : i64, vector<8xf32>)
    ^bb5(%58: i64, %59: vector<8xf32>):
      %60 = kernel.instruction "select"(%49, %59, %47) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      llvm.br ^bb6(%60 : vector<8xf32>)
    ^bb6(%61: vector<8xf32>):
      llvm.call_intrinsic "llvm.masked.store.v8f32.p0"(%61, %25, %8, %28) : (vector<8xf32>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %62 = llvm.add %27, %22 : i64
      %63 = llvm.icmp "slt" %62, %2 : i64
      llvm.cond_br %63, ^bb2(%62 : i64), ^bb7(%62 : i64)
    ^bb7(%64: i64):
      llvm.return
    }
    llvm.func @entry_13c54a5dc4d5(%65: !llvm.ptr) -> i32 {
      %66 = llvm.mlir.constant(false) : i1
      %67 = llvm.mlir.constant(0) : i64
      %68 = llvm.mlir.constant(1) : i64
      %69 = llvm.mlir.constant(0 : i32) : i32
      llvm.br ^bb1
    ^bb1:
      llvm.call @work(%65, %67, %68) : (!llvm.ptr, i64, i64) -> ()
      llvm.return %69 : i32
    }
  }
  kernel.native @cos_2ca617c3e080 : (!fx.tensor<f32[4]>) -> !fx.tensor<f32[4]> numbers <[]> attributes {digest = "a6e3807281704e3c"} {
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %4 = llvm.mlir.constant(dense<4> : vector<8xi32>) : vector<8xi32>
      %5 = llvm.mlir.constant(0) : i64
      %6 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %7 = llvm.mlir.constant(dense<0.000000e+00> : vector<8xf32>) : vector<8xf32>
      %8 = llvm.mlir.constant(4 : i32) : i32
      %9 = llvm.mlir.constant(dense<0.31830988618379069> : vector<8xf64>) : vector<8xf64>
      %10 = llvm.mlir.constant(dense<5.000000e-01> : vector<8xf64>) : vector<8xf64>
      %11 = llvm.mlir.constant(dense<4843621399236968448> : vector<8xi64>) : vector<8xi64>
      %12 = llvm.bitcast %11 : vector<8xi64> to vector<8xf64>
      %13 = llvm.mlir.constant(dense<-3.1415926534682512> : vector<8xf64>) : vector<8xf64>
      %14 = llvm.mlir.constant(dense<-1.2154201013012384e-10> : vector<8xf64>) : vector<8xf64>
      %15 = llvm.mlir.constant(dense<2.60610273e-06> : vector<8xf32>) : vector<8xf32>
      %16 = llvm.mlir.constant(dense<-0.000198097783> : vector<8xf32>) : vector<8xf32>
      %17 = llvm.mlir.constant(dense<0.00833306927> : vector<8xf32>) : vector<8xf32>
      %18 = llvm.mlir.constant(dense<-0.166666597> : vector<8xf32>) : vector<8xf32>
      %19 = llvm.mlir.constant(dense<1.000000e+00> : vector<8xf32>) : vector<8xf32>
      %20 = llvm.mlir.constant(dense<31> : vector<8xi32>) : vector<8xi32>
      %21 = llvm.mlir.constant(dense<1232348160> : vector<8xi32>) : vector<8xi32>
      %22 = llvm.bitcast %21 : vector<8xi32> to vector<8xf32>
      %23 = llvm.mlir.constant(1) : i64
      %24 = llvm.mlir.constant(8) : i64
      %25 = llvm.getelementptr %0[%24] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %26 = llvm.load %25 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      llvm.br ^bb1
    ^bb1:
      %27 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %27, ^bb2(%1 : i64), ^bb7(%1 : i64)
    ^bb2(%28: i64):
      %29 = llvm.icmp "slt" %3, %4 : vector<8xi32>
      %30 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%6, %8, %29, %7) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %31 = llvm.fpext %30 : vector<8xf32> to vector<8xf64>
      %32 = llvm.call_intrinsic "llvm.fmuladd.v8f64"(%31, %9, %10) : (vector<8xf64>, vector<8xf64>, vector<8xf64>) -> vector<8xf64>
      %33 = llvm.fadd %32, %12 : vector<8xf64>
      %34 = llvm.fsub %33, %12 : vector<8xf64>
      %35 = llvm.fsub %34, %10 : vector<8xf64>
      %36 = llvm.call_intrinsic "llvm.fmuladd.v8f64"(%35, %13, %31) : (vector<8xf64>, vector<8xf64>, vector<8xf64>) -> vector<8xf64>
      %37 = llvm.call_intrinsic "llvm.fmuladd.v8f64"(%35, %14, %36) : (vector<8xf64>, vector<8xf64>, vector<8xf64>) -> vector<8xf64>
      %38 = llvm.fptrunc %37 : vector<8xf64> to vector<8xf32>
      %39 = llvm.fmul %38, %38 : vector<8xf32>
      %40 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%15, %39, %16) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %41 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%40, %39, %17) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %42 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%41, %39, %18) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %43 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%42, %39, %19) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %44 = llvm.fmul %38, %43 : vector<8xf32>
      %45 = llvm.bitcast %44 : vector<8xf32> to vector<8xi32>
      %46 = llvm.bitcast %33 : vector<8xf64> to vector<8xi64>
      %47 = llvm.trunc %46 : vector<8xi64> to vector<8xi32>
      %48 = llvm.shl %47, %20 : vector<8xi32>
      %49 = llvm.xor %45, %48 : vector<8xi32>
      %50 = llvm.bitcast %49 : vector<8xi32> to vector<8xf32>
      %51 = llvm.call_intrinsic "llvm.fabs.v8f32"(%30) : (vector<8xf32>) -> vector<8xf32>
      %52 = kernel.instruction "fcmp ogt"(%51, %22) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %53 = llvm.call_intrinsic "llvm.vector.reduce.or.v8i1"(%52) : (vector<8xi1>) -> i1
      llvm.cond_br %53, ^bb3, ^bb6(%50 : vector<8xf32>)
    ^bb3:
      llvm.br ^bb4(%5, %30 : i64, vector<8xf32>)
    ^bb4(%54: i64, %55: vector<8xf32>):
      %56 = kernel.instruction "extractelement"(%55, %54) : (vector<8xf32>, i64) -> f32
      %57 = llvm.call_intrinsic "llvm.cos.f32"(%56) : (f32) -> f32
      %58 = llvm.insertelement %57, %55[%54 : i64] : vector<8xf32>
      %59 = llvm.add %54, %23 : i64
      %60 = llvm.icmp "slt" %59, %24 : i64
      llvm.cond_br %60, ^bb4(%59, %58 : i64, vector<8xf32>), ^bb5(%59, %58 : i64, vector<8xf32>)
    ^bb5(%61: i64, %62: vector<8xf32>):
      %63 = kernel.instruction "select"(%52, %62, %50) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      llvm.br ^bb6(%63 : vector<8xf32>)
    ^bb6(%64: vector<8xf32>):
      llvm.call_intrinsic "llvm.masked.store.v8f32.p0"(%64, %26, %8, %29) : (vector<8xf32>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %65 = llvm.add %28, %23 : i64
      %66 = llvm.icmp "slt" %65, %2 : i64
      llvm.cond_br %66, ^bb2(%65 : i64), ^bb7(%65 : i64)
    ^bb7(%67: i64):
      llvm.return
    }
    llvm.func @entry_13c54a5dc4d5(%68: !llvm.ptr) -> i32 {
      %69 = llvm.mlir.constant(false) : i1
      %70 = llvm.mlir.constant(0) : i64
      %71 = llvm.mlir.constant(1) : i64
      %72 = llvm.mlir.constant(0 : i32) : i32
      llvm.br ^bb1
    ^bb1:
      llvm.call @work(%68, %70, %71) : (!llvm.ptr, i64, i64) -> ()
      llvm.return %72 : i32
    }
  }
  kernel.native @group_norm_silu_3fe6ea4c1135 : (!fx.tensor<f32[s41, 4, 6, 6] strides [144, 1, 24, 4]>, !fx.tensor<f32[4]>, !fx.tensor<f32[4]>) -> !fx.tensor<f32[s41, 4, 6, 6] strides [144, 1, 24, 4]> numbers <[["i64", s41], ["i64", expr("5184*s41")]]> attributes {digest = "8a5d4034f22c4621"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(32) : i64
      %4 = llvm.getelementptr %0[%3] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %5 = llvm.load %4 {alignment = 8 : i64} : !llvm.ptr -> i64
      %6 = llvm.mlir.constant(7.200000e+01 : f32) : f32
      %7 = llvm.mlir.constant(1.000000e-05 : f32) : f32
      %8 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31]> : vector<32xi32>) : vector<32xi32>
      %9 = llvm.mlir.constant(dense<4> : vector<32xi32>) : vector<32xi32>
      %10 = llvm.mlir.constant(dense<0.000000e+00> : vector<32xf32>) : vector<32xf32>
      %11 = llvm.mlir.constant(0) : i64
      %12 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %13 = llvm.mlir.constant(576) : i64
      %14 = llvm.mlir.constant(16) : i64
      %15 = llvm.mlir.constant(4 : i32) : i32
      %16 = llvm.mlir.constant(1) : i64
      %17 = llvm.mlir.constant(36) : i64
      %18 = llvm.mlir.constant(dense<7.200000e+01> : vector<32xf32>) : vector<32xf32>
      %19 = llvm.mlir.constant(dense<1.000000e-05> : vector<32xf32>) : vector<32xf32>
      %20 = llvm.mlir.constant(dense<1.000000e+00> : vector<32xf32>) : vector<32xf32>
      %21 = llvm.mlir.constant(8) : i64
      %22 = llvm.getelementptr %0[%21] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %23 = llvm.load %22 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %24 = llvm.getelementptr %0[%14] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %25 = llvm.load %24 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %26 = llvm.mlir.constant(dense<-87.336441> : vector<32xf32>) : vector<32xf32>
      %27 = llvm.mlir.constant(dense<1.44269502> : vector<32xf32>) : vector<32xf32>
      %28 = llvm.mlir.constant(dense<1262485631> : vector<32xi32>) : vector<32xi32>
      %29 = llvm.bitcast %28 : vector<32xi32> to vector<32xf32>
      %30 = llvm.mlir.constant(dense<-0.693359375> : vector<32xf32>) : vector<32xf32>
      %31 = llvm.mlir.constant(dense<0.000212194442> : vector<32xf32>) : vector<32xf32>
      %32 = llvm.mlir.constant(dense<0.00138706458> : vector<32xf32>) : vector<32xf32>
      %33 = llvm.mlir.constant(dense<0.00836625881> : vector<32xf32>) : vector<32xf32>
      %34 = llvm.mlir.constant(dense<0.0416674353> : vector<32xf32>) : vector<32xf32>
      %35 = llvm.mlir.constant(dense<0.166665465> : vector<32xf32>) : vector<32xf32>
      %36 = llvm.mlir.constant(dense<0.49999997> : vector<32xf32>) : vector<32xf32>
      %37 = llvm.mlir.constant(dense<23> : vector<32xi32>) : vector<32xi32>
      %38 = llvm.mlir.constant(24) : i64
      %39 = llvm.getelementptr %0[%38] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %40 = llvm.load %39 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      llvm.br ^bb1
    ^bb1:
      %41 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %41, ^bb2(%1 : i64), ^bb9(%1 : i64)
    ^bb2(%42: i64):
      %43 = llvm.icmp "slt" %8, %9 : vector<32xi32>
      llvm.br ^bb3(%11, %10 : i64, vector<32xf32>)
    ^bb3(%44: i64, %45: vector<32xf32>):
      %46 = llvm.mul %42, %13 : i64
      %47 = llvm.getelementptr %12[%46] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %48 = llvm.mul %44, %14 : i64
      %49 = llvm.getelementptr %47[%48] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %50 = llvm.call_intrinsic "llvm.masked.load.v32f32.p0"(%49, %15, %43, %10) : (!llvm.ptr, i32, vector<32xi1>, vector<32xf32>) -> vector<32xf32>
      %51 = llvm.fadd %45, %50 : vector<32xf32>
      %52 = llvm.add %44, %16 : i64
      %53 = llvm.icmp "slt" %52, %17 : i64
      llvm.cond_br %53, ^bb3(%52, %51 : i64, vector<32xf32>), ^bb4(%52, %51 : i64, vector<32xf32>)
    ^bb4(%54: i64, %55: vector<32xf32>):
      %56 = llvm.shufflevector %55, %55 [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 31] : vector<32xf32>
      %57 = llvm.fadd %55, %56 : vector<32xf32>
      %58 = llvm.shufflevector %57, %57 [0, 0, 2, 2, 4, 4, 6, 6, 8, 8, 10, 10, 12, 12, 14, 14, 16, 16, 18, 18, 20, 20, 22, 22, 24, 24, 26, 26, 28, 28, 30, 30] : vector<32xf32>
      %59 = llvm.fdiv %58, %18 : vector<32xf32>
      llvm.br ^bb5(%11, %10, %10 : i64, vector<32xf32>, vector<32xf32>)
    ^bb5(%60: i64, %61: vector<32xf32>, %62: vector<32xf32>):
      %63 = llvm.mul %42, %13 : i64
      %64 = llvm.getelementptr %12[%63] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %65 = llvm.mul %60, %14 : i64
      %66 = llvm.getelementptr %64[%65] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %67 = llvm.call_intrinsic "llvm.masked.load.v32f32.p0"(%66, %15, %43, %10) : (!llvm.ptr, i32, vector<32xi1>, vector<32xf32>) -> vector<32xf32>
      %68 = llvm.fsub %67, %59 : vector<32xf32>
      %69 = llvm.fmul %68, %68 : vector<32xf32>
      %70 = llvm.fadd %61, %68 : vector<32xf32>
      %71 = llvm.fadd %62, %69 : vector<32xf32>
      %72 = llvm.add %60, %16 : i64
      %73 = llvm.icmp "slt" %72, %17 : i64
      llvm.cond_br %73, ^bb5(%72, %70, %71 : i64, vector<32xf32>, vector<32xf32>), ^bb6(%72, %70, %71 : i64, vector<32xf32>, vector<32xf32>)
    ^bb6(%74: i64, %75: vector<32xf32>, %76: vector<32xf32>):
      %77 = llvm.shufflevector %75, %75 [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 31] : vector<32xf32>
      %78 = llvm.fadd %75, %77 : vector<32xf32>
      %79 = llvm.shufflevector %78, %78 [0, 0, 2, 2, 4, 4, 6, 6, 8, 8, 10, 10, 12, 12, 14, 14, 16, 16, 18, 18, 20, 20, 22, 22, 24, 24, 26, 26, 28, 28, 30, 30] : vector<32xf32>
      %80 = llvm.shufflevector %76, %76 [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 31] : vector<32xf32>
      %81 = llvm.fadd %76, %80 : vector<32xf32>
      %82 = llvm.shufflevector %81, %81 [0, 0, 2, 2, 4, 4, 6, 6, 8, 8, 10, 10, 12, 12, 14, 14, 16, 16, 18, 18, 20, 20, 22, 22, 24, 24, 26, 26, 28, 28, 30, 30] : vector<32xf32>
      %83 = llvm.fdiv %79, %18 : vector<32xf32>
      %84 = llvm.fdiv %82, %18 : vector<32xf32>
      %85 = llvm.fmul %83, %83 : vector<32xf32>
      %86 = llvm.fsub %84, %85 : vector<32xf32>
      %87 = kernel.instruction "fcmp ogt"(%10, %86) : (vector<32xf32>, vector<32xf32>) -> vector<32xi1>
      %88 = kernel.instruction "select"(%87, %10, %86) : (vector<32xi1>, vector<32xf32>, vector<32xf32>) -> vector<32xf32>
      %89 = llvm.fadd %88, %19 : vector<32xf32>
      %90 = llvm.call_intrinsic "llvm.sqrt.v32f32"(%89) : (vector<32xf32>) -> vector<32xf32>
      %91 = llvm.fdiv %20, %90 : vector<32xf32>
      %92 = llvm.fmul %83, %91 : vector<32xf32>
      %93 = llvm.fneg %92 : vector<32xf32>
      %94 = llvm.call_intrinsic "llvm.masked.load.v32f32.p0"(%23, %15, %43, %10) : (!llvm.ptr, i32, vector<32xi1>, vector<32xf32>) -> vector<32xf32>
      %95 = llvm.call_intrinsic "llvm.masked.load.v32f32.p0"(%25, %15, %43, %10) : (!llvm.ptr, i32, vector<32xi1>, vector<32xf32>) -> vector<32xf32>
      llvm.br ^bb7(%11 : i64)
    ^bb7(%96: i64):
      %97 = llvm.mul %42, %13 : i64
      %98 = llvm.getelementptr %12[%97] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %99 = llvm.mul %96, %14 : i64
      %100 = llvm.getelementptr %98[%99] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %101 = llvm.call_intrinsic "llvm.masked.load.v32f32.p0"(%100, %15, %43, %10) : (!llvm.ptr, i32, vector<32xi1>, vector<32xf32>) -> vector<32xf32>
      %102 = llvm.fsub %101, %59 : vector<32xf32>
      %103 = llvm.call_intrinsic "llvm.fmuladd.v32f32"(%102, %91, %93) : (vector<32xf32>, vector<32xf32>, vector<32xf32>) -> vector<32xf32>
      %104 = llvm.call_intrinsic "llvm.fmuladd.v32f32"(%103, %94, %95) : (vector<32xf32>, vector<32xf32>, vector<32xf32>) -> vector<32xf32>
      %105 = llvm.call_intrinsic "llvm.fabs.v32f32"(%104) : (vector<32xf32>) -> vector<32xf32>
      %106 = llvm.fneg %105 : vector<32xf32>
      %107 = kernel.instruction "fcmp olt"(%106, %26) : (vector<32xf32>, vector<32xf32>) -> vector<32xi1>
      %108 = llvm.call_intrinsic "llvm.fmuladd.v32f32"(%106, %27, %29) : (vector<32xf32>, vector<32xf32>, vector<32xf32>) -> vector<32xf32>
      %109 = llvm.fsub %108, %29 : vector<32xf32>
      %110 = llvm.bitcast %108 : vector<32xf32> to vector<32xi32>
      %111 = llvm.call_intrinsic "llvm.fmuladd.v32f32"(%109, %30, %106) : (vector<32xf32>, vector<32xf32>, vector<32xf32>) -> vector<32xf32>
      %112 = llvm.call_intrinsic "llvm.fmuladd.v32f32"(%109, %31, %111) : (vector<32xf32>, vector<32xf32>, vector<32xf32>) -> vector<32xf32>
      %113 = llvm.call_intrinsic "llvm.fmuladd.v32f32"(%32, %112, %33) : (vector<32xf32>, vector<32xf32>, vector<32xf32>) -> vector<32xf32>
      %114 = llvm.call_intrinsic "llvm.fmuladd.v32f32"(%113, %112, %34) : (vector<32xf32>, vector<32xf32>, vector<32xf32>) -> vector<32xf32>
      %115 = llvm.call_intrinsic "llvm.fmuladd.v32f32"(%114, %112, %35) : (vector<32xf32>, vector<32xf32>, vector<32xf32>) -> vector<32xf32>
      %116 = llvm.call_intrinsic "llvm.fmuladd.v32f32"(%115, %112, %36) : (vector<32xf32>, vector<32xf32>, vector<32xf32>) -> vector<32xf32>
      %117 = llvm.call_intrinsic "llvm.fmuladd.v32f32"(%116, %112, %20) : (vector<32xf32>, vector<32xf32>, vector<32xf32>) -> vector<32xf32>
      %118 = llvm.call_intrinsic "llvm.fmuladd.v32f32"(%117, %112, %20) : (vector<32xf32>, vector<32xf32>, vector<32xf32>) -> vector<32xf32>
      %119 = llvm.shl %110, %37 : vector<32xi32>
      %120 = llvm.bitcast %119 : vector<32xi32> to vector<32xf32>
      %121 = llvm.fmul %118, %120 : vector<32xf32>
      %122 = kernel.instruction "select"(%107, %10, %121) : (vector<32xi1>, vector<32xf32>, vector<32xf32>) -> vector<32xf32>
      %123 = kernel.instruction "fcmp olt"(%104, %10) : (vector<32xf32>, vector<32xf32>) -> vector<32xi1>
      %124 = kernel.instruction "select"(%123, %122, %20) : (vector<32xi1>, vector<32xf32>, vector<32xf32>) -> vector<32xf32>
      %125 = llvm.fadd %122, %20 : vector<32xf32>
      %126 = llvm.fdiv %124, %125 : vector<32xf32>
      %127 = llvm.fmul %104, %126 : vector<32xf32>
      %128 = llvm.mul %42, %13 : i64
      %129 = llvm.getelementptr %40[%128] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %130 = llvm.mul %96, %14 : i64
      %131 = llvm.getelementptr %129[%130] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.masked.store.v32f32.p0"(%127, %131, %15, %43) : (vector<32xf32>, !llvm.ptr, i32, vector<32xi1>) -> ()
      %132 = llvm.add %96, %16 : i64
      %133 = llvm.icmp "slt" %132, %17 : i64
      llvm.cond_br %133, ^bb7(%132 : i64), ^bb8(%132 : i64)
    ^bb8(%134: i64):
      %135 = llvm.add %42, %16 : i64
      %136 = llvm.icmp "slt" %135, %2 : i64
      llvm.cond_br %136, ^bb2(%135 : i64), ^bb9(%135 : i64)
    ^bb9(%137: i64):
      llvm.return
    }
    llvm.func @share(%138: !llvm.ptr) {
      %139 = llvm.mlir.constant(32) : i64
      %140 = llvm.getelementptr %138[%139] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %141 = llvm.load %140 {alignment = 8 : i64} : !llvm.ptr -> i64
      %142 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %143 = llvm.call @omp_get_thread_num() : () -> i32
      %144 = llvm.sext %143 : i32 to i64
      %145 = llvm.call @omp_get_num_threads() : () -> i32
      %146 = llvm.sext %145 : i32 to i64
      %147 = llvm.add %144, %142 : i64
      %148 = llvm.mul %141, %144 : i64
      %149 = llvm.udiv %148, %146 : i64
      %150 = llvm.mul %141, %147 : i64
      %151 = llvm.udiv %150, %146 : i64
      llvm.call @work(%138, %149, %151) : (!llvm.ptr, i64, i64) -> ()
      llvm.return
    }
    llvm.func @entry_a11732627e38(%152: !llvm.ptr) -> i32 {
      %153 = llvm.mlir.constant(false) : i1
      %154 = llvm.mlir.constant(32) : i64
      %155 = llvm.getelementptr %152[%154] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %156 = llvm.load %155 {alignment = 8 : i64} : !llvm.ptr -> i64
      %157 = llvm.mlir.constant(40) : i64
      %158 = llvm.getelementptr %152[%157] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %159 = llvm.load %158 {alignment = 8 : i64} : !llvm.ptr -> i64
      %160 = llvm.mlir.constant(1) : i64
      %161 = llvm.mlir.constant(100000) : i64
      %162 = llvm.mlir.constant(0 : i32) : i32
      %163 = llvm.mlir.constant(true) : i1
      %164 = llvm.mlir.constant(0) : i64
      llvm.br ^bb1
    ^bb1:
      %165 = llvm.icmp "sgt" %156, %160 : i64
      %166 = llvm.icmp "sge" %159, %161 : i64
      %167 = llvm.and %165, %166 : i1
      llvm.cond_br %167, ^bb2, ^bb3
    ^bb2:
      %168 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%168, %152, %162, %162) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb3
    ^bb3:
      %169 = llvm.xor %167, %163 : i1
      llvm.cond_br %169, ^bb4, ^bb5
    ^bb4:
      llvm.call @work(%152, %164, %156) : (!llvm.ptr, i64, i64) -> ()
      llvm.br ^bb5
    ^bb5:
      llvm.return %162 : i32
    }
  }
  kernel.native @constant_7aa3c57032dc : () -> !fx.tensor<f32[1, s41, 4]> numbers <[["i64", expr("4*s41")]]> attributes {digest = "cd0cdad3a22f31d3"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(8) : i64
      %4 = llvm.getelementptr %0[%3] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %5 = llvm.load %4 {alignment = 8 : i64} : !llvm.ptr -> i64
      %6 = llvm.mlir.constant(1023) : i64
      %7 = llvm.mlir.constant(1024) : i64
      %8 = llvm.mlir.constant(0.000000e+00 : f32) : f32
      %9 = llvm.mlir.constant(32) : i64
      %10 = llvm.mlir.constant(0) : i64
      %11 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %12 = llvm.mlir.constant(4) : i64
      %13 = llvm.mlir.constant(dense<0.000000e+00> : vector<32xf32>) : vector<32xf32>
      %14 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %15 = llvm.mlir.constant(dense<0> : vector<8xi32>) : vector<8xi32>
      %16 = llvm.mlir.constant(dense<0.000000e+00> : vector<8xf32>) : vector<8xf32>
      %17 = llvm.mlir.constant(4 : i32) : i32
      %18 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %19 = llvm.add %5, %6 : i64
      %20 = llvm.udiv %19, %7 : i64
      %21 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %21, ^bb2(%1 : i64), ^bb7(%1 : i64)
    ^bb2(%22: i64):
      %23 = llvm.mul %22, %7 : i64
      %24 = llvm.sub %5, %23 : i64
      %25 = llvm.call_intrinsic "llvm.smin.i64"(%24, %7) : (i64, i64) -> i64
      %26 = llvm.udiv %25, %9 : i64
      %27 = llvm.mul %26, %9 : i64
      %28 = llvm.icmp "slt" %10, %27 : i64
      llvm.cond_br %28, ^bb3(%10 : i64), ^bb4(%10 : i64)
    ^bb3(%29: i64):
      %30 = llvm.add %23, %29 : i64
      %31 = llvm.mul %30, %12 : i64
      %32 = llvm.getelementptr %11[%31] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %13, %32 {alignment = 4 : i64} : vector<32xf32>, !llvm.ptr
      %33 = llvm.add %29, %9 : i64
      %34 = llvm.icmp "slt" %33, %27 : i64
      llvm.cond_br %34, ^bb3(%33 : i64), ^bb4(%33 : i64)
    ^bb4(%35: i64):
      %36 = llvm.icmp "slt" %27, %25 : i64
      llvm.cond_br %36, ^bb5(%27 : i64), ^bb6(%27 : i64)
    ^bb5(%37: i64):
      %38 = llvm.sub %25, %37 : i64
      %39 = llvm.trunc %38 : i64 to i32
      %40 = llvm.insertelement %39, %15[%10 : i64] : vector<8xi32>
      %41 = llvm.shufflevector %40, %40 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xi32>
      %42 = llvm.icmp "slt" %14, %41 : vector<8xi32>
      %43 = llvm.add %23, %37 : i64
      %44 = llvm.mul %43, %12 : i64
      %45 = llvm.getelementptr %11[%44] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.masked.store.v8f32.p0"(%16, %45, %17, %42) : (vector<8xf32>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %46 = llvm.add %37, %3 : i64
      %47 = llvm.icmp "slt" %46, %25 : i64
      llvm.cond_br %47, ^bb5(%46 : i64), ^bb6(%46 : i64)
    ^bb6(%48: i64):
      %49 = llvm.add %22, %18 : i64
      %50 = llvm.icmp "slt" %49, %2 : i64
      llvm.cond_br %50, ^bb2(%49 : i64), ^bb7(%49 : i64)
    ^bb7(%51: i64):
      llvm.return
    }
    llvm.func @share(%52: !llvm.ptr) {
      %53 = llvm.mlir.constant(8) : i64
      %54 = llvm.getelementptr %52[%53] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %55 = llvm.load %54 {alignment = 8 : i64} : !llvm.ptr -> i64
      %56 = llvm.mlir.constant(1023) : i64
      %57 = llvm.mlir.constant(1024) : i64
      %58 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %59 = llvm.call @omp_get_thread_num() : () -> i32
      %60 = llvm.sext %59 : i32 to i64
      %61 = llvm.call @omp_get_num_threads() : () -> i32
      %62 = llvm.sext %61 : i32 to i64
      %63 = llvm.add %55, %56 : i64
      %64 = llvm.udiv %63, %57 : i64
      %65 = llvm.add %60, %58 : i64
      %66 = llvm.mul %64, %60 : i64
      %67 = llvm.udiv %66, %62 : i64
      %68 = llvm.mul %64, %65 : i64
      %69 = llvm.udiv %68, %62 : i64
      llvm.call @work(%52, %67, %69) : (!llvm.ptr, i64, i64) -> ()
      llvm.return
    }
    llvm.func @entry_660c684091f2(%70: !llvm.ptr) -> i32 {
      %71 = llvm.mlir.constant(false) : i1
      %72 = llvm.mlir.constant(8) : i64
      %73 = llvm.getelementptr %70[%72] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %74 = llvm.load %73 {alignment = 8 : i64} : !llvm.ptr -> i64
      %75 = llvm.mlir.constant(1023) : i64
      %76 = llvm.mlir.constant(1024) : i64
      %77 = llvm.mlir.constant(1) : i64
      %78 = llvm.mlir.constant(100000) : i64
      %79 = llvm.mlir.constant(0 : i32) : i32
      %80 = llvm.mlir.constant(true) : i1
      %81 = llvm.mlir.constant(0) : i64
      llvm.br ^bb1
    ^bb1:
      %82 = llvm.add %74, %75 : i64
      %83 = llvm.udiv %82, %76 : i64
      %84 = llvm.icmp "sgt" %83, %77 : i64
      %85 = llvm.icmp "sge" %74, %78 : i64
      %86 = llvm.and %84, %85 : i1
      llvm.cond_br %86, ^bb2, ^bb3
    ^bb2:
      %87 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%87, %70, %79, %79) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb3
    ^bb3:
      %88 = llvm.xor %86, %80 : i1
      llvm.cond_br %88, ^bb4, ^bb5
    ^bb4:
      llvm.call @work(%70, %81, %83) : (!llvm.ptr, i64, i64) -> ()
      llvm.br ^bb5
    ^bb5:
      llvm.return %79 : i32
    }
  }
  kernel.native @add_sum_6db3e7867252 : (!fx.tensor<f32[s41, 4, 3, 3] strides [36, 1, 12, 4]>, !fx.tensor<f32[s41, 4, 3, 3] strides [36, 1, 12, 4]>) -> (!fx.tensor<f32[s41, 4, 3, 3]>, !fx.tensor<f32[1, 4, 1, 1]>) numbers <[["i64", s41], ["i64", expr("756*s41")]]> attributes {digest = "369f73bebc238c90"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(32) : i64
      %4 = llvm.getelementptr %0[%3] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %5 = llvm.load %4 {alignment = 8 : i64} : !llvm.ptr -> i64
      %6 = llvm.mlir.constant(dense<0.000000e+00> : vector<8xf32>) : vector<8xf32>
      %7 = llvm.mlir.constant(0) : i64
      %8 = llvm.mlir.constant(256) : i64
      %9 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %10 = llvm.mlir.constant(4) : i64
      %11 = llvm.mlir.constant(144) : i64
      %12 = llvm.mlir.constant(dense<[0, 16, 32, 48, 64, 80, 96, 112]> : vector<8xi64>) : vector<8xi64>
      %13 = llvm.mlir.constant(dense<true> : vector<8xi1>) : vector<8xi1>
      %14 = llvm.mlir.constant(4 : i32) : i32
      %15 = llvm.mlir.constant(8) : i64
      %16 = llvm.getelementptr %0[%15] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %17 = llvm.load %16 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %18 = llvm.mlir.constant(16) : i64
      %19 = llvm.getelementptr %0[%18] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %20 = llvm.load %19 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %21 = llvm.mlir.constant(36) : i64
      %22 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %23 = llvm.mlir.constant(dense<1> : vector<8xi32>) : vector<8xi32>
      %24 = llvm.mlir.constant(128) : i64
      %25 = llvm.mlir.constant(1) : i64
      %26 = llvm.mlir.constant(24) : i64
      %27 = llvm.getelementptr %0[%26] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %28 = llvm.load %27 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      llvm.br ^bb1
    ^bb1:
      %29 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %29, ^bb2(%1 : i64), ^bb7(%1 : i64)
    ^bb2(%30: i64):
      %31 = llvm.icmp "slt" %7, %5 : i64
      llvm.cond_br %31, ^bb3(%7, %6 : i64, vector<8xf32>), ^bb6(%7, %6 : i64, vector<8xf32>)
    ^bb3(%32: i64, %33: vector<8xf32>):
      %34 = llvm.sub %5, %32 : i64
      %35 = llvm.call_intrinsic "llvm.smin.i64"(%34, %8) : (i64, i64) -> i64
      %36 = llvm.icmp "slt" %7, %35 : i64
      llvm.cond_br %36, ^bb4(%7, %6 : i64, vector<8xf32>), ^bb5(%7, %6 : i64, vector<8xf32>)
    ^bb4(%37: i64, %38: vector<8xf32>):
      %39 = llvm.add %32, %37 : i64
      %40 = llvm.mul %30, %10 : i64
      %41 = llvm.getelementptr %9[%40] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %42 = llvm.mul %39, %11 : i64
      %43 = llvm.getelementptr %41[%42] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %44 = kernel.instruction "getelementptr"(%43, %12) : (!llvm.ptr, vector<8xi64>) -> vector<8x!llvm.ptr>
      %45 = llvm.call_intrinsic "llvm.masked.gather.v8f32.v8p0"(%44, %14, %13, %6) : (vector<8x!llvm.ptr>, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %46 = llvm.mul %30, %10 : i64
      %47 = llvm.getelementptr %17[%46] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %48 = llvm.mul %39, %11 : i64
      %49 = llvm.getelementptr %47[%48] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %50 = kernel.instruction "getelementptr"(%49, %12) : (!llvm.ptr, vector<8xi64>) -> vector<8x!llvm.ptr>
      %51 = llvm.call_intrinsic "llvm.masked.gather.v8f32.v8p0"(%50, %14, %13, %6) : (vector<8x!llvm.ptr>, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %52 = llvm.fadd %45, %51 : vector<8xf32>
      %53 = llvm.mul %30, %21 : i64
      %54 = llvm.getelementptr %20[%53] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %55 = llvm.mul %39, %11 : i64
      %56 = llvm.getelementptr %54[%55] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %52, %56 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %57 = llvm.fadd %6, %52 : vector<8xf32>
      %58 = llvm.icmp "slt" %22, %23 : vector<8xi32>
      %59 = llvm.mul %30, %10 : i64
      %60 = llvm.getelementptr %9[%59] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %61 = llvm.mul %39, %11 : i64
      %62 = llvm.getelementptr %60[%61] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %63 = llvm.getelementptr %62[%24] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %64 = kernel.instruction "getelementptr"(%63, %12) : (!llvm.ptr, vector<8xi64>) -> vector<8x!llvm.ptr>
      %65 = llvm.call_intrinsic "llvm.masked.gather.v8f32.v8p0"(%64, %14, %58, %6) : (vector<8x!llvm.ptr>, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %66 = llvm.mul %30, %10 : i64
      %67 = llvm.getelementptr %17[%66] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %68 = llvm.mul %39, %11 : i64
      %69 = llvm.getelementptr %67[%68] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %70 = llvm.getelementptr %69[%24] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %71 = kernel.instruction "getelementptr"(%70, %12) : (!llvm.ptr, vector<8xi64>) -> vector<8x!llvm.ptr>
      %72 = llvm.call_intrinsic "llvm.masked.gather.v8f32.v8p0"(%71, %14, %58, %6) : (vector<8x!llvm.ptr>, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %73 = llvm.fadd %65, %72 : vector<8xf32>
      %74 = llvm.mul %30, %21 : i64
      %75 = llvm.getelementptr %20[%74] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %76 = llvm.mul %39, %11 : i64
      %77 = llvm.getelementptr %75[%76] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %78 = llvm.getelementptr %77[%3] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %79 = kernel.instruction "extractelement"(%73, %7) : (vector<8xf32>, i64) -> f32
      llvm.store %79, %78 {alignment = 4 : i64} : f32, !llvm.ptr
      %80 = llvm.fadd %57, %73 : vector<8xf32>
      %81 = kernel.instruction "select"(%58, %80, %57) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %82 = llvm.fadd %38, %81 : vector<8xf32>
      %83 = llvm.add %37, %25 : i64
      %84 = llvm.icmp "slt" %83, %35 : i64
      llvm.cond_br %84, ^bb4(%83, %82 : i64, vector<8xf32>), ^bb5(%83, %82 : i64, vector<8xf32>)
    ^bb5(%85: i64, %86: vector<8xf32>):
      %87 = llvm.fadd %33, %86 : vector<8xf32>
      %88 = llvm.add %32, %8 : i64
      %89 = llvm.icmp "slt" %88, %5 : i64
      llvm.cond_br %89, ^bb3(%88, %87 : i64, vector<8xf32>), ^bb6(%88, %87 : i64, vector<8xf32>)
    ^bb6(%90: i64, %91: vector<8xf32>):
      %92 = llvm.shufflevector %91, %91 [0, 1, 2, 3] : vector<8xf32>
      %93 = llvm.shufflevector %91, %91 [4, 5, 6, 7] : vector<8xf32>
      %94 = llvm.fadd %92, %93 : vector<4xf32>
      %95 = llvm.shufflevector %94, %94 [0, 1] : vector<4xf32>
      %96 = llvm.shufflevector %94, %94 [2, 3] : vector<4xf32>
      %97 = llvm.fadd %95, %96 : vector<2xf32>
      %98 = kernel.instruction "extractelement"(%97, %7) : (vector<2xf32>, i64) -> f32
      %99 = kernel.instruction "extractelement"(%97, %25) : (vector<2xf32>, i64) -> f32
      %100 = llvm.fadd %98, %99 : f32
      %101 = llvm.mul %30, %10 : i64
      %102 = llvm.getelementptr %28[%101] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %100, %102 {alignment = 4 : i64} : f32, !llvm.ptr
      %103 = llvm.add %30, %25 : i64
      %104 = llvm.icmp "slt" %103, %2 : i64
      llvm.cond_br %104, ^bb2(%103 : i64), ^bb7(%103 : i64)
    ^bb7(%105: i64):
      llvm.return
    }
    llvm.func @share(%106: !llvm.ptr) {
      %107 = llvm.mlir.constant(1) : i64
      %108 = llvm.mlir.constant(4) : i64
      llvm.br ^bb1
    ^bb1:
      %109 = llvm.call @omp_get_thread_num() : () -> i32
      %110 = llvm.sext %109 : i32 to i64
      %111 = llvm.call @omp_get_num_threads() : () -> i32
      %112 = llvm.sext %111 : i32 to i64
      %113 = llvm.add %110, %107 : i64
      %114 = llvm.mul %110, %108 : i64
      %115 = llvm.udiv %114, %112 : i64
      %116 = llvm.mul %113, %108 : i64
      %117 = llvm.udiv %116, %112 : i64
      llvm.call @work(%106, %115, %117) : (!llvm.ptr, i64, i64) -> ()
      llvm.return
    }
    llvm.func @entry_8b396fc517f8(%118: !llvm.ptr) -> i32 {
      %119 = llvm.mlir.constant(false) : i1
      %120 = llvm.mlir.constant(40) : i64
      %121 = llvm.getelementptr %118[%120] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %122 = llvm.load %121 {alignment = 8 : i64} : !llvm.ptr -> i64
      %123 = llvm.mlir.constant(4) : i64
      %124 = llvm.mlir.constant(1) : i64
      %125 = llvm.mlir.constant(100000) : i64
      %126 = llvm.mlir.constant(0 : i32) : i32
      %127 = llvm.mlir.constant(true) : i1
      %128 = llvm.mlir.constant(0) : i64
      llvm.br ^bb1
    ^bb1:
      %129 = llvm.icmp "sgt" %123, %124 : i64
      %130 = llvm.icmp "sge" %122, %125 : i64
      %131 = llvm.and %129, %130 : i1
      llvm.cond_br %131, ^bb2, ^bb3
    ^bb2:
      %132 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%132, %118, %126, %126) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb3
    ^bb3:
      %133 = llvm.xor %131, %127 : i1
      llvm.cond_br %133, ^bb4, ^bb5
    ^bb4:
      llvm.call @work(%118, %128, %123) : (!llvm.ptr, i64, i64) -> ()
      llvm.br ^bb5
    ^bb5:
      llvm.return %126 : i32
    }
  }
  kernel.native @add_57f957b9454d : (!fx.tensor<f32[2]>, !fx.tensor<f32[2]>) -> !fx.tensor<f32[2]> numbers <[]> attributes {digest = "a69982b0deb5e758"} {
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %4 = llvm.mlir.constant(dense<2> : vector<8xi32>) : vector<8xi32>
      %5 = llvm.mlir.constant(0) : i64
      %6 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %7 = llvm.mlir.constant(dense<0.000000e+00> : vector<8xf32>) : vector<8xf32>
      %8 = llvm.mlir.constant(4 : i32) : i32
      %9 = llvm.mlir.constant(8) : i64
      %10 = llvm.getelementptr %0[%9] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %11 = llvm.load %10 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %12 = llvm.mlir.constant(16) : i64
      %13 = llvm.getelementptr %0[%12] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %14 = llvm.load %13 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %15 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %16 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %16, ^bb2(%1 : i64), ^bb3(%1 : i64)
    ^bb2(%17: i64):
      %18 = llvm.icmp "slt" %3, %4 : vector<8xi32>
      %19 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%6, %8, %18, %7) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %20 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%11, %8, %18, %7) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %21 = llvm.fadd %19, %20 : vector<8xf32>
      llvm.call_intrinsic "llvm.masked.store.v8f32.p0"(%21, %14, %8, %18) : (vector<8xf32>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %22 = llvm.add %17, %15 : i64
      %23 = llvm.icmp "slt" %22, %2 : i64
      llvm.cond_br %23, ^bb2(%22 : i64), ^bb3(%22 : i64)
    ^bb3(%24: i64):
      llvm.return
    }
    llvm.func @entry_d244e5828914(%25: !llvm.ptr) -> i32 {
      %26 = llvm.mlir.constant(false) : i1
      %27 = llvm.mlir.constant(0) : i64
      %28 = llvm.mlir.constant(1) : i64
      %29 = llvm.mlir.constant(0 : i32) : i32
      llvm.br ^bb1
    ^bb1:
      llvm.call @work(%25, %27, %28) : (!llvm.ptr, i64, i64) -> ()
      llvm.return %29 : i32
    }
  }
  kernel.native @embedding_layer_norm_mul_1b0f93f3db23 : (!fx.tensor<f32[5, 4]>, !fx.tensor<i64[s41, 3]>, !fx.tensor<f32[4]>, !fx.tensor<f32[4]>, !fx.tensor<f32[4]>) -> (!fx.tensor<f32[s41, 3, 4]>, !fx.tensor<f32[s41, 3, 4] strides [24, 8, 1]>) numbers <[["i64", s41], ["i64", expr("3*s41")], ["i64", expr("204*s41")]]> attributes {digest = "5330f9b7eab91c61"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(64) : i64
      %4 = llvm.getelementptr %0[%3] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %5 = llvm.load %4 {alignment = 8 : i64} : !llvm.ptr -> i64
      %6 = llvm.mlir.constant(8) : i64
      %7 = llvm.getelementptr %0[%6] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %8 = llvm.load %7 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %9 = llvm.mlir.constant(4) : i64
      %10 = llvm.mlir.constant(4.000000e+00 : f32) : f32
      %11 = llvm.mlir.constant(1.000000e-05 : f32) : f32
      %12 = llvm.mlir.constant(dense<0.000000e+00> : vector<8xf32>) : vector<8xf32>
      %13 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %14 = llvm.mlir.constant(dense<4> : vector<8xi32>) : vector<8xi32>
      %15 = llvm.mlir.constant(0) : i64
      %16 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %17 = llvm.mlir.constant(4 : i32) : i32
      %18 = llvm.mlir.constant(1) : i64
      %19 = llvm.mlir.constant(0.000000e+00 : f32) : f32
      %20 = llvm.mlir.constant(1.000000e+00 : f32) : f32
      %21 = llvm.mlir.constant(16) : i64
      %22 = llvm.getelementptr %0[%21] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %23 = llvm.load %22 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %24 = llvm.mlir.constant(24) : i64
      %25 = llvm.getelementptr %0[%24] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %26 = llvm.load %25 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %27 = llvm.mlir.constant(32) : i64
      %28 = llvm.getelementptr %0[%27] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %29 = llvm.load %28 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %30 = llvm.mlir.constant(40) : i64
      %31 = llvm.getelementptr %0[%30] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %32 = llvm.load %31 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %33 = llvm.mlir.constant(48) : i64
      %34 = llvm.getelementptr %0[%33] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %35 = llvm.load %34 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      llvm.br ^bb1
    ^bb1:
      %36 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %36, ^bb2(%1 : i64), ^bb3(%1 : i64)
    ^bb2(%37: i64):
      %38 = llvm.mul %37, %6 : i64
      %39 = llvm.getelementptr %8[%38] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %40 = llvm.load %39 {alignment = 8 : i64} : !llvm.ptr -> i64
      %41 = llvm.mul %40, %9 : i64
      %42 = llvm.icmp "slt" %13, %14 : vector<8xi32>
      %43 = llvm.mul %41, %9 : i64
      %44 = llvm.getelementptr %16[%43] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %45 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%44, %17, %42, %12) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %46 = llvm.fadd %12, %45 : vector<8xf32>
      %47 = kernel.instruction "select"(%42, %46, %12) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %48 = llvm.shufflevector %47, %47 [0, 1, 2, 3] : vector<8xf32>
      %49 = llvm.shufflevector %47, %47 [4, 5, 6, 7] : vector<8xf32>
      %50 = llvm.fadd %48, %49 : vector<4xf32>
      %51 = llvm.shufflevector %50, %50 [0, 1] : vector<4xf32>
      %52 = llvm.shufflevector %50, %50 [2, 3] : vector<4xf32>
      %53 = llvm.fadd %51, %52 : vector<2xf32>
      %54 = kernel.instruction "extractelement"(%53, %15) : (vector<2xf32>, i64) -> f32
      %55 = kernel.instruction "extractelement"(%53, %18) : (vector<2xf32>, i64) -> f32
      %56 = llvm.fadd %54, %55 : f32
      %57 = llvm.fdiv %56, %10 : f32
      %58 = llvm.icmp "slt" %13, %14 : vector<8xi32>
      %59 = llvm.mul %41, %9 : i64
      %60 = llvm.getelementptr %16[%59] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %61 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%60, %17, %58, %12) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %62 = llvm.insertelement %57, %12[%15 : i64] : vector<8xf32>
      %63 = llvm.shufflevector %62, %62 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %64 = llvm.fsub %61, %63 : vector<8xf32>
      %65 = llvm.fmul %64, %64 : vector<8xf32>
      %66 = llvm.fadd %12, %64 : vector<8xf32>
      %67 = kernel.instruction "select"(%58, %66, %12) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %68 = llvm.fadd %12, %65 : vector<8xf32>
      %69 = kernel.instruction "select"(%58, %68, %12) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %70 = llvm.shufflevector %67, %67 [0, 1, 2, 3] : vector<8xf32>
      %71 = llvm.shufflevector %67, %67 [4, 5, 6, 7] : vector<8xf32>
      %72 = llvm.fadd %70, %71 : vector<4xf32>
      %73 = llvm.shufflevector %72, %72 [0, 1] : vector<4xf32>
      %74 = llvm.shufflevector %72, %72 [2, 3] : vector<4xf32>
      %75 = llvm.fadd %73, %74 : vector<2xf32>
      %76 = kernel.instruction "extractelement"(%75, %15) : (vector<2xf32>, i64) -> f32
      %77 = kernel.instruction "extractelement"(%75, %18) : (vector<2xf32>, i64) -> f32
      %78 = llvm.fadd %76, %77 : f32
      %79 = llvm.shufflevector %69, %69 [0, 1, 2, 3] : vector<8xf32>
      %80 = llvm.shufflevector %69, %69 [4, 5, 6, 7] : vector<8xf32>
      %81 = llvm.fadd %79, %80 : vector<4xf32>
      %82 = llvm.shufflevector %81, %81 [0, 1] : vector<4xf32>
      %83 = llvm.shufflevector %81, %81 [2, 3] : vector<4xf32>
      %84 = llvm.fadd %82, %83 : vector<2xf32>
      %85 = kernel.instruction "extractelement"(%84, %15) : (vector<2xf32>, i64) -> f32
      %86 = kernel.instruction "extractelement"(%84, %18) : (vector<2xf32>, i64) -> f32
      %87 = llvm.fadd %85, %86 : f32
      %88 = llvm.fdiv %78, %10 : f32
      %89 = llvm.fdiv %87, %10 : f32
      %90 = llvm.fmul %88, %88 : f32
      %91 = llvm.fsub %89, %90 : f32
      %92 = kernel.instruction "fcmp ogt"(%19, %91) : (f32, f32) -> i1
      %93 = kernel.instruction "select"(%92, %19, %91) : (i1, f32, f32) -> f32
      %94 = llvm.fadd %93, %11 : f32
      %95 = llvm.call_intrinsic "llvm.sqrt.f32"(%94) : (f32) -> f32
      %96 = llvm.fdiv %20, %95 : f32
      %97 = llvm.fmul %88, %96 : f32
      %98 = llvm.fneg %97 : f32
      %99 = llvm.icmp "slt" %13, %14 : vector<8xi32>
      %100 = llvm.mul %41, %9 : i64
      %101 = llvm.getelementptr %16[%100] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %102 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%101, %17, %99, %12) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %103 = llvm.insertelement %57, %12[%15 : i64] : vector<8xf32>
      %104 = llvm.shufflevector %103, %103 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %105 = llvm.fsub %102, %104 : vector<8xf32>
      %106 = llvm.insertelement %96, %12[%15 : i64] : vector<8xf32>
      %107 = llvm.shufflevector %106, %106 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %108 = llvm.insertelement %98, %12[%15 : i64] : vector<8xf32>
      %109 = llvm.shufflevector %108, %108 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %110 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%105, %107, %109) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %111 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%23, %17, %99, %12) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %112 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%26, %17, %99, %12) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %113 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%110, %111, %112) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %114 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%29, %17, %99, %12) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %115 = llvm.fmul %113, %114 : vector<8xf32>
      %116 = llvm.mul %37, %21 : i64
      %117 = llvm.getelementptr %32[%116] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.masked.store.v8f32.p0"(%113, %117, %17, %99) : (vector<8xf32>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %118 = llvm.mul %37, %27 : i64
      %119 = llvm.getelementptr %35[%118] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.masked.store.v8f32.p0"(%115, %119, %17, %99) : (vector<8xf32>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %120 = llvm.add %37, %18 : i64
      %121 = llvm.icmp "slt" %120, %2 : i64
      llvm.cond_br %121, ^bb2(%120 : i64), ^bb3(%120 : i64)
    ^bb3(%122: i64):
      llvm.return
    }
    llvm.func @share(%123: !llvm.ptr) {
      %124 = llvm.mlir.constant(64) : i64
      %125 = llvm.getelementptr %123[%124] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %126 = llvm.load %125 {alignment = 8 : i64} : !llvm.ptr -> i64
      %127 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %128 = llvm.call @omp_get_thread_num() : () -> i32
      %129 = llvm.sext %128 : i32 to i64
      %130 = llvm.call @omp_get_num_threads() : () -> i32
      %131 = llvm.sext %130 : i32 to i64
      %132 = llvm.add %129, %127 : i64
      %133 = llvm.mul %126, %129 : i64
      %134 = llvm.udiv %133, %131 : i64
      %135 = llvm.mul %126, %132 : i64
      %136 = llvm.udiv %135, %131 : i64
      llvm.call @work(%123, %134, %136) : (!llvm.ptr, i64, i64) -> ()
      llvm.return
    }
    llvm.func @entry_b581f9e416a6(%137: !llvm.ptr) -> i32 {
      %138 = llvm.mlir.constant(false) : i1
      %139 = llvm.mlir.constant(8) : i64
      %140 = llvm.getelementptr %137[%139] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %141 = llvm.load %140 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %142 = llvm.mlir.constant(56) : i64
      %143 = llvm.getelementptr %137[%142] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %144 = llvm.load %143 {alignment = 8 : i64} : !llvm.ptr -> i64
      %145 = llvm.mlir.constant(0) : i64
      %146 = llvm.mlir.constant(24) : i64
      %147 = llvm.mlir.constant(5) : i64
      %148 = llvm.mlir.constant(true) : i1
      %149 = llvm.mlir.constant(1) : i64
      %150 = llvm.mlir.constant(3) : i64
      %151 = llvm.mlir.constant(64) : i64
      %152 = llvm.getelementptr %137[%151] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %153 = llvm.load %152 {alignment = 8 : i64} : !llvm.ptr -> i64
      %154 = llvm.mlir.constant(72) : i64
      %155 = llvm.getelementptr %137[%154] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %156 = llvm.load %155 {alignment = 8 : i64} : !llvm.ptr -> i64
      %157 = llvm.mlir.constant(100000) : i64
      %158 = llvm.mlir.constant(0 : i32) : i32
      %159 = llvm.mlir.constant(1 : i32) : i32
      llvm.br ^bb1
    ^bb1:
      %160 = llvm.icmp "slt" %145, %144 : i64
      llvm.cond_br %160, ^bb2(%145, %138 : i64, i1), ^bb5(%145, %138 : i64, i1)
    ^bb2(%161: i64, %162: i1):
      %163 = llvm.mul %161, %146 : i64
      %164 = llvm.getelementptr %141[%163] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.br ^bb3(%145, %162 : i64, i1)
    ^bb3(%165: i64, %166: i1):
      %167 = llvm.mul %165, %139 : i64
      %168 = llvm.getelementptr %164[%167] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %169 = llvm.load %168 {alignment = 8 : i64} : !llvm.ptr -> i64
      %170 = llvm.icmp "ult" %169, %147 : i64
      %171 = llvm.xor %170, %148 : i1
      %172 = llvm.or %166, %171 : i1
      %173 = llvm.add %165, %149 : i64
      %174 = llvm.icmp "slt" %173, %150 : i64
      llvm.cond_br %174, ^bb3(%173, %172 : i64, i1), ^bb4(%173, %172 : i64, i1)
    ^bb4(%175: i64, %176: i1):
      %177 = llvm.add %161, %149 : i64
      %178 = llvm.icmp "slt" %177, %144 : i64
      llvm.cond_br %178, ^bb2(%177, %176 : i64, i1), ^bb5(%177, %176 : i64, i1)
    ^bb5(%179: i64, %180: i1):
      %181 = llvm.xor %180, %148 : i1
      llvm.cond_br %181, ^bb6, ^bb11
    ^bb6:
      %182 = llvm.icmp "sgt" %153, %149 : i64
      %183 = llvm.icmp "sge" %156, %157 : i64
      %184 = llvm.and %182, %183 : i1
      llvm.cond_br %184, ^bb7, ^bb8
    ^bb7:
      %185 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%185, %137, %158, %158) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb8
    ^bb8:
      %186 = llvm.xor %184, %148 : i1
      llvm.cond_br %186, ^bb9, ^bb10
    ^bb9:
      llvm.call @work(%137, %145, %153) : (!llvm.ptr, i64, i64) -> ()
      llvm.br ^bb10
    ^bb10:
      llvm.br ^bb11
    ^bb11:
      %187 = kernel.instruction "select"(%180, %159, %158) : (i1, i32, i32) -> i32
      llvm.return %187 : i32
    }
  }
  kernel.native @attention_cedf9b8df53f : (!fx.tensor<f32[s41, 1, 3, 4]>, !fx.tensor<f32[s41, 1, 3, 4]>, !fx.tensor<f32[s41, 1, 3, 4]>) -> !fx.tensor<f32[s41, 1, 3, 4]> numbers <[["i64", expr("3*s41")], ["i64", expr("144*s41")]]> scratch <8192> attributes {digest = "95f8651eca3f6222"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64, %3: !llvm.ptr) {
      %4 = llvm.mlir.constant(3) : i64
      %5 = llvm.mlir.constant(31) : i64
      %6 = llvm.mlir.constant(32) : i64
      %7 = llvm.mlir.constant(1) : i64
      %8 = llvm.mlir.constant(0) : i64
      %9 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %10 = llvm.mlir.constant(48) : i64
      %11 = llvm.mlir.constant(16) : i64
      %12 = llvm.mlir.constant(8) : i64
      %13 = llvm.getelementptr %0[%12] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %14 = llvm.load %13 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %15 = llvm.getelementptr %0[%11] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %16 = llvm.load %15 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %17 = llvm.mlir.constant(24) : i64
      %18 = llvm.getelementptr %0[%17] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %19 = llvm.load %18 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %20 = llvm.mlir.constant(1024) : i64
      %21 = llvm.mlir.constant(128) : i64
      %22 = llvm.mlir.constant(dense<-8388608> : vector<8xi32>) : vector<8xi32>
      %23 = llvm.bitcast %22 : vector<8xi32> to vector<8xf32>
      %24 = llvm.mlir.constant(dense<0.000000e+00> : vector<8xf32>) : vector<8xf32>
      %25 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %26 = llvm.mlir.constant(dense<4> : vector<8xi32>) : vector<8xi32>
      %27 = llvm.mlir.constant(64) : i64
      %28 = llvm.mlir.constant(4 : i32) : i32
      %29 = llvm.mlir.constant(96) : i64
      %30 = llvm.mlir.constant(256) : i64
      %31 = llvm.mlir.constant(0 : i32) : i32
      %32 = llvm.mlir.constant(2 : i32) : i32
      %33 = llvm.mlir.constant(1 : i32) : i32
      %34 = llvm.mlir.constant(dense<5.000000e-01> : vector<8xf32>) : vector<8xf32>
      %35 = llvm.mlir.constant(dense<0> : vector<8xi32>) : vector<8xi32>
      %36 = llvm.mlir.constant(dense<-87.336441> : vector<8xf32>) : vector<8xf32>
      %37 = llvm.mlir.constant(dense<1.44269502> : vector<8xf32>) : vector<8xf32>
      %38 = llvm.mlir.constant(dense<1262485631> : vector<8xi32>) : vector<8xi32>
      %39 = llvm.bitcast %38 : vector<8xi32> to vector<8xf32>
      %40 = llvm.mlir.constant(dense<-0.693359375> : vector<8xf32>) : vector<8xf32>
      %41 = llvm.mlir.constant(dense<0.000212194442> : vector<8xf32>) : vector<8xf32>
      %42 = llvm.mlir.constant(dense<0.00138706458> : vector<8xf32>) : vector<8xf32>
      %43 = llvm.mlir.constant(dense<0.00836625881> : vector<8xf32>) : vector<8xf32>
      %44 = llvm.mlir.constant(dense<0.0416674353> : vector<8xf32>) : vector<8xf32>
      %45 = llvm.mlir.constant(dense<0.166665465> : vector<8xf32>) : vector<8xf32>
      %46 = llvm.mlir.constant(dense<0.49999997> : vector<8xf32>) : vector<8xf32>
      %47 = llvm.mlir.constant(dense<1.000000e+00> : vector<8xf32>) : vector<8xf32>
      %48 = llvm.mlir.constant(dense<23> : vector<8xi32>) : vector<8xi32>
      %49 = llvm.mlir.constant(4) : i64
      %50 = llvm.mlir.constant(0.000000e+00 : f32) : f32
      %51 = llvm.mlir.constant(1.000000e+00 : f32) : f32
      llvm.br ^bb1
    ^bb1:
      %52 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %52, ^bb2(%1 : i64), ^bb13(%1 : i64)
    ^bb2(%53: i64):
      %54 = llvm.urem %53, %4 : i64
      %55 = llvm.sub %2, %53 : i64
      %56 = llvm.sub %4, %54 : i64
      %57 = llvm.call_intrinsic "llvm.smin.i64"(%55, %56) : (i64, i64) -> i64
      %58 = llvm.add %57, %5 : i64
      %59 = llvm.udiv %58, %6 : i64
      %60 = llvm.sub %59, %7 : i64
      %61 = llvm.add %57, %60 : i64
      %62 = llvm.udiv %61, %59 : i64
      %63 = llvm.udiv %53, %4 : i64
      %64 = llvm.icmp "slt" %8, %62 : i64
      llvm.cond_br %64, ^bb3(%8 : i64), ^bb4(%8 : i64)
    ^bb3(%65: i64):
      %66 = llvm.add %54, %65 : i64
      %67 = llvm.urem %63, %7 : i64
      %68 = llvm.urem %66, %4 : i64
      %69 = llvm.udiv %66, %4 : i64
      %70 = llvm.add %67, %69 : i64
      %71 = llvm.mul %63, %10 : i64
      %72 = llvm.getelementptr %9[%71] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %73 = llvm.mul %68, %11 : i64
      %74 = llvm.getelementptr %72[%73] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %75 = llvm.mul %63, %10 : i64
      %76 = llvm.getelementptr %14[%75] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %77 = llvm.mul %63, %10 : i64
      %78 = llvm.getelementptr %16[%77] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %79 = llvm.mul %63, %10 : i64
      %80 = llvm.getelementptr %19[%79] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %81 = llvm.mul %68, %11 : i64
      %82 = llvm.getelementptr %80[%81] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %83 = llvm.getelementptr %3[%20] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %84 = llvm.mul %65, %21 : i64
      %85 = llvm.getelementptr %83[%84] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %23, %85 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %86 = llvm.getelementptr %85[%6] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %24, %86 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %87 = llvm.icmp "slt" %25, %26 : vector<8xi32>
      %88 = llvm.getelementptr %85[%27] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %89 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%74, %28, %87, %24) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      llvm.store %89, %88 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %90 = llvm.getelementptr %85[%29] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %24, %90 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %91 = llvm.add %65, %7 : i64
      %92 = llvm.icmp "slt" %91, %62 : i64
      llvm.cond_br %92, ^bb3(%91 : i64), ^bb4(%91 : i64)
    ^bb4(%93: i64):
      %94 = llvm.icmp "slt" %8, %62 : i64
      llvm.cond_br %94, ^bb5(%8 : i64), ^bb10(%8 : i64)
    ^bb5(%95: i64):
      %96 = llvm.add %54, %95 : i64
      %97 = llvm.urem %63, %7 : i64
      %98 = llvm.urem %96, %4 : i64
      %99 = llvm.udiv %96, %4 : i64
      %100 = llvm.add %97, %99 : i64
      %101 = llvm.mul %63, %10 : i64
      %102 = llvm.getelementptr %9[%101] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %103 = llvm.mul %98, %11 : i64
      %104 = llvm.getelementptr %102[%103] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %105 = llvm.mul %63, %10 : i64
      %106 = llvm.getelementptr %14[%105] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %107 = llvm.mul %63, %10 : i64
      %108 = llvm.getelementptr %16[%107] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %109 = llvm.mul %63, %10 : i64
      %110 = llvm.getelementptr %19[%109] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %111 = llvm.mul %98, %11 : i64
      %112 = llvm.getelementptr %110[%111] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %113 = llvm.getelementptr %3[%20] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %114 = llvm.mul %95, %21 : i64
      %115 = llvm.getelementptr %113[%114] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %116 = llvm.load %115 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %117 = llvm.icmp "slt" %95, %12 : i64
      llvm.cond_br %117, ^bb6(%95 : i64), ^bb7(%95 : i64)
    ^bb6(%118: i64):
      %119 = llvm.add %118, %30 : i64
      %120 = llvm.mul %119, %11 : i64
      %121 = llvm.getelementptr %106[%120] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%121, %31, %32, %33) : (!llvm.ptr, i32, i32, i32) -> ()
      %122 = llvm.add %118, %62 : i64
      %123 = llvm.icmp "slt" %122, %12 : i64
      llvm.cond_br %123, ^bb6(%122 : i64), ^bb7(%122 : i64)
    ^bb7(%124: i64):
      %125 = llvm.icmp "slt" %25, %26 : vector<8xi32>
      %126 = llvm.getelementptr %115[%27] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %127 = llvm.load %126 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %128 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%106, %28, %125, %24) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %129 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%127, %128, %24) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %130 = llvm.getelementptr %106[%11] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %131 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%130, %28, %125, %24) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %132 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%127, %131, %24) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %133 = llvm.getelementptr %106[%6] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %134 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%133, %28, %125, %24) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %135 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%127, %134, %24) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %136 = llvm.getelementptr %106[%6] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %137 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%136, %28, %125, %24) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %138 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%127, %137, %24) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %139 = llvm.getelementptr %106[%6] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %140 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%139, %28, %125, %24) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %141 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%127, %140, %24) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %142 = llvm.getelementptr %106[%6] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %143 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%142, %28, %125, %24) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %144 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%127, %143, %24) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %145 = llvm.getelementptr %106[%6] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %146 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%145, %28, %125, %24) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %147 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%127, %146, %24) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %148 = llvm.getelementptr %106[%6] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %149 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%148, %28, %125, %24) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %150 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%127, %149, %24) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %151 = llvm.shufflevector %129, %141 [0, 1, 2, 3, 8, 9, 10, 11] : vector<8xf32>
      %152 = llvm.shufflevector %129, %141 [4, 5, 6, 7, 12, 13, 14, 15] : vector<8xf32>
      %153 = llvm.fadd %151, %152 : vector<8xf32>
      %154 = llvm.shufflevector %132, %144 [0, 1, 2, 3, 8, 9, 10, 11] : vector<8xf32>
      %155 = llvm.shufflevector %132, %144 [4, 5, 6, 7, 12, 13, 14, 15] : vector<8xf32>
      %156 = llvm.fadd %154, %155 : vector<8xf32>
      %157 = llvm.shufflevector %135, %147 [0, 1, 2, 3, 8, 9, 10, 11] : vector<8xf32>
      %158 = llvm.shufflevector %135, %147 [4, 5, 6, 7, 12, 13, 14, 15] : vector<8xf32>
      %159 = llvm.fadd %157, %158 : vector<8xf32>
      %160 = llvm.shufflevector %138, %150 [0, 1, 2, 3, 8, 9, 10, 11] : vector<8xf32>
      %161 = llvm.shufflevector %138, %150 [4, 5, 6, 7, 12, 13, 14, 15] : vector<8xf32>
      %162 = llvm.fadd %160, %161 : vector<8xf32>
      %163 = llvm.shufflevector %153, %159 [0, 1, 8, 9, 4, 5, 12, 13] : vector<8xf32>
      %164 = llvm.shufflevector %153, %159 [2, 3, 10, 11, 6, 7, 14, 15] : vector<8xf32>
      %165 = llvm.fadd %163, %164 : vector<8xf32>
      %166 = llvm.shufflevector %156, %162 [0, 1, 8, 9, 4, 5, 12, 13] : vector<8xf32>
      %167 = llvm.shufflevector %156, %162 [2, 3, 10, 11, 6, 7, 14, 15] : vector<8xf32>
      %168 = llvm.fadd %166, %167 : vector<8xf32>
      %169 = llvm.shufflevector %165, %168 [0, 8, 2, 10, 4, 12, 6, 14] : vector<8xf32>
      %170 = llvm.shufflevector %165, %168 [1, 9, 3, 11, 5, 13, 7, 15] : vector<8xf32>
      %171 = llvm.fadd %169, %170 : vector<8xf32>
      %172 = llvm.fmul %171, %34 : vector<8xf32>
      %173 = llvm.add %98, %7 : i64
      %174 = llvm.call_intrinsic "llvm.smin.i64"(%173, %4) : (i64, i64) -> i64
      %175 = llvm.trunc %174 : i64 to i32
      %176 = llvm.insertelement %175, %35[%8 : i64] : vector<8xi32>
      %177 = llvm.shufflevector %176, %176 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xi32>
      %178 = llvm.icmp "slt" %25, %177 : vector<8xi32>
      %179 = kernel.instruction "select"(%178, %172, %23) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      llvm.store %179, %3 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %180 = kernel.instruction "fcmp ogt"(%179, %116) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %181 = kernel.instruction "select"(%180, %179, %116) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %182 = llvm.shufflevector %181, %181 [0, 1, 2, 3] : vector<8xf32>
      %183 = llvm.shufflevector %181, %181 [4, 5, 6, 7] : vector<8xf32>
      %184 = kernel.instruction "fcmp ogt"(%183, %182) : (vector<4xf32>, vector<4xf32>) -> vector<4xi1>
      %185 = kernel.instruction "select"(%184, %183, %182) : (vector<4xi1>, vector<4xf32>, vector<4xf32>) -> vector<4xf32>
      %186 = llvm.shufflevector %185, %185 [0, 1] : vector<4xf32>
      %187 = llvm.shufflevector %185, %185 [2, 3] : vector<4xf32>
      %188 = kernel.instruction "fcmp ogt"(%187, %186) : (vector<2xf32>, vector<2xf32>) -> vector<2xi1>
      %189 = kernel.instruction "select"(%188, %187, %186) : (vector<2xi1>, vector<2xf32>, vector<2xf32>) -> vector<2xf32>
      %190 = kernel.instruction "extractelement"(%189, %8) : (vector<2xf32>, i64) -> f32
      %191 = kernel.instruction "extractelement"(%189, %7) : (vector<2xf32>, i64) -> f32
      %192 = kernel.instruction "fcmp ogt"(%191, %190) : (f32, f32) -> i1
      %193 = kernel.instruction "select"(%192, %191, %190) : (i1, f32, f32) -> f32
      %194 = llvm.insertelement %193, %24[%8 : i64] : vector<8xf32>
      %195 = llvm.shufflevector %194, %194 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %196 = kernel.instruction "fcmp oeq"(%195, %23) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %197 = kernel.instruction "select"(%196, %24, %195) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %198 = llvm.fsub %116, %197 : vector<8xf32>
      %199 = kernel.instruction "fcmp olt"(%198, %36) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %200 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%198, %37, %39) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %201 = llvm.fsub %200, %39 : vector<8xf32>
      %202 = llvm.bitcast %200 : vector<8xf32> to vector<8xi32>
      %203 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%201, %40, %198) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %204 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%201, %41, %203) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %205 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%42, %204, %43) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %206 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%205, %204, %44) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %207 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%206, %204, %45) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %208 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%207, %204, %46) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %209 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%208, %204, %47) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %210 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%209, %204, %47) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %211 = llvm.shl %202, %48 : vector<8xi32>
      %212 = llvm.bitcast %211 : vector<8xi32> to vector<8xf32>
      %213 = llvm.fmul %210, %212 : vector<8xf32>
      %214 = kernel.instruction "select"(%199, %24, %213) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %215 = llvm.getelementptr %115[%6] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %216 = llvm.load %215 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %217 = llvm.fmul %216, %214 : vector<8xf32>
      %218 = llvm.load %3 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %219 = llvm.fsub %218, %197 : vector<8xf32>
      %220 = kernel.instruction "fcmp olt"(%219, %36) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %221 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%219, %37, %39) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %222 = llvm.fsub %221, %39 : vector<8xf32>
      %223 = llvm.bitcast %221 : vector<8xf32> to vector<8xi32>
      %224 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%222, %40, %219) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %225 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%222, %41, %224) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %226 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%42, %225, %43) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %227 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%226, %225, %44) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %228 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%227, %225, %45) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %229 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%228, %225, %46) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %230 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%229, %225, %47) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %231 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%230, %225, %47) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %232 = llvm.shl %223, %48 : vector<8xi32>
      %233 = llvm.bitcast %232 : vector<8xi32> to vector<8xf32>
      %234 = llvm.fmul %231, %233 : vector<8xf32>
      %235 = kernel.instruction "select"(%220, %24, %234) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      llvm.store %235, %3 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %236 = llvm.fadd %217, %235 : vector<8xf32>
      llvm.store %236, %215 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      llvm.store %195, %115 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      llvm.br ^bb8(%8, %24 : i64, vector<8xf32>)
    ^bb8(%237: i64, %238: vector<8xf32>):
      %239 = llvm.mul %237, %49 : i64
      %240 = llvm.getelementptr %3[%239] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %241 = llvm.load %240 {alignment = 4 : i64} : !llvm.ptr -> f32
      %242 = llvm.insertelement %241, %24[%8 : i64] : vector<8xf32>
      %243 = llvm.shufflevector %242, %242 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %244 = llvm.add %237, %30 : i64
      %245 = llvm.mul %244, %11 : i64
      %246 = llvm.getelementptr %108[%245] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%246, %31, %32, %33) : (!llvm.ptr, i32, i32, i32) -> ()
      %247 = llvm.icmp "slt" %25, %26 : vector<8xi32>
      %248 = llvm.mul %237, %11 : i64
      %249 = llvm.getelementptr %108[%248] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %250 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%249, %28, %247, %24) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %251 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%243, %250, %238) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %252 = llvm.add %237, %7 : i64
      %253 = llvm.icmp "slt" %252, %4 : i64
      llvm.cond_br %253, ^bb8(%252, %251 : i64, vector<8xf32>), ^bb9(%252, %251 : i64, vector<8xf32>)
    ^bb9(%254: i64, %255: vector<8xf32>):
      %256 = llvm.getelementptr %115[%29] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %257 = llvm.load %256 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %258 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%257, %214, %255) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      llvm.store %258, %256 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %259 = llvm.add %95, %7 : i64
      %260 = llvm.icmp "slt" %259, %62 : i64
      llvm.cond_br %260, ^bb5(%259 : i64), ^bb10(%259 : i64)
    ^bb10(%261: i64):
      %262 = llvm.icmp "slt" %8, %62 : i64
      llvm.cond_br %262, ^bb11(%8 : i64), ^bb12(%8 : i64)
    ^bb11(%263: i64):
      %264 = llvm.add %54, %263 : i64
      %265 = llvm.urem %63, %7 : i64
      %266 = llvm.urem %264, %4 : i64
      %267 = llvm.udiv %264, %4 : i64
      %268 = llvm.add %265, %267 : i64
      %269 = llvm.mul %63, %10 : i64
      %270 = llvm.getelementptr %9[%269] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %271 = llvm.mul %266, %11 : i64
      %272 = llvm.getelementptr %270[%271] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %273 = llvm.mul %63, %10 : i64
      %274 = llvm.getelementptr %14[%273] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %275 = llvm.mul %63, %10 : i64
      %276 = llvm.getelementptr %16[%275] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %277 = llvm.mul %63, %10 : i64
      %278 = llvm.getelementptr %19[%277] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %279 = llvm.mul %266, %11 : i64
      %280 = llvm.getelementptr %278[%279] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %281 = llvm.getelementptr %3[%20] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %282 = llvm.mul %263, %21 : i64
      %283 = llvm.getelementptr %281[%282] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %284 = llvm.getelementptr %283[%6] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %285 = llvm.load %284 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %286 = llvm.shufflevector %285, %285 [0, 1, 2, 3] : vector<8xf32>
      %287 = llvm.shufflevector %285, %285 [4, 5, 6, 7] : vector<8xf32>
      %288 = llvm.fadd %286, %287 : vector<4xf32>
      %289 = llvm.shufflevector %288, %288 [0, 1] : vector<4xf32>
      %290 = llvm.shufflevector %288, %288 [2, 3] : vector<4xf32>
      %291 = llvm.fadd %289, %290 : vector<2xf32>
      %292 = kernel.instruction "extractelement"(%291, %8) : (vector<2xf32>, i64) -> f32
      %293 = kernel.instruction "extractelement"(%291, %7) : (vector<2xf32>, i64) -> f32
      %294 = llvm.fadd %292, %293 : f32
      %295 = kernel.instruction "fcmp oeq"(%294, %50) : (f32, f32) -> i1
      %296 = llvm.fdiv %51, %294 : f32
      %297 = kernel.instruction "select"(%295, %50, %296) : (i1, f32, f32) -> f32
      %298 = llvm.icmp "slt" %25, %26 : vector<8xi32>
      %299 = llvm.getelementptr %283[%29] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %300 = llvm.load %299 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %301 = llvm.insertelement %297, %24[%8 : i64] : vector<8xf32>
      %302 = llvm.shufflevector %301, %301 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %303 = llvm.fmul %300, %302 : vector<8xf32>
      llvm.call_intrinsic "llvm.masked.store.v8f32.p0"(%303, %280, %28, %298) : (vector<8xf32>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %304 = llvm.add %263, %7 : i64
      %305 = llvm.icmp "slt" %304, %62 : i64
      llvm.cond_br %305, ^bb11(%304 : i64), ^bb12(%304 : i64)
    ^bb12(%306: i64):
      %307 = llvm.add %53, %62 : i64
      %308 = llvm.icmp "slt" %307, %2 : i64
      %309 = llvm.add %53, %62 : i64
      llvm.cond_br %308, ^bb2(%309 : i64), ^bb13(%309 : i64)
    ^bb13(%310: i64):
      llvm.return
    }
    llvm.func @share(%311: !llvm.ptr) {
      %312 = llvm.mlir.constant(48) : i64
      %313 = llvm.getelementptr %311[%312] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %314 = llvm.load %313 {alignment = 8 : i64} : !llvm.ptr -> i64
      %315 = llvm.mlir.constant(1) : i64
      %316 = llvm.mlir.constant(32) : i64
      %317 = llvm.getelementptr %311[%316] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %318 = llvm.load %317 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %319 = llvm.mlir.constant(8192) : i64
      llvm.br ^bb1
    ^bb1:
      %320 = llvm.call @omp_get_thread_num() : () -> i32
      %321 = llvm.sext %320 : i32 to i64
      %322 = llvm.call @omp_get_num_threads() : () -> i32
      %323 = llvm.sext %322 : i32 to i64
      %324 = llvm.add %321, %315 : i64
      %325 = llvm.mul %314, %321 : i64
      %326 = llvm.udiv %325, %323 : i64
      %327 = llvm.mul %314, %324 : i64
      %328 = llvm.udiv %327, %323 : i64
      %329 = llvm.mul %321, %319 : i64
      %330 = llvm.getelementptr %318[%329] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call @work(%311, %326, %328, %330) : (!llvm.ptr, i64, i64, !llvm.ptr) -> ()
      llvm.return
    }
    llvm.func @entry_17acf4d29efd(%331: !llvm.ptr) -> i32 {
      %332 = llvm.mlir.constant(48) : i64
      %333 = llvm.getelementptr %331[%332] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %334 = llvm.load %333 {alignment = 8 : i64} : !llvm.ptr -> i64
      %335 = llvm.mlir.constant(56) : i64
      %336 = llvm.getelementptr %331[%335] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %337 = llvm.load %336 {alignment = 8 : i64} : !llvm.ptr -> i64
      %338 = llvm.mlir.constant(1) : i64
      %339 = llvm.mlir.constant(100000) : i64
      %340 = llvm.mlir.constant(0 : i32) : i32
      %341 = llvm.mlir.constant(40) : i64
      %342 = llvm.getelementptr %331[%341] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %343 = llvm.load %342 {alignment = 8 : i64} : !llvm.ptr -> i64
      %344 = llvm.mlir.constant(true) : i1
      %345 = llvm.mlir.constant(0) : i64
      %346 = llvm.mlir.constant(32) : i64
      %347 = llvm.getelementptr %331[%346] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %348 = llvm.load %347 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      llvm.br ^bb1
    ^bb1:
      %349 = llvm.icmp "sgt" %334, %338 : i64
      %350 = llvm.icmp "sge" %337, %339 : i64
      %351 = llvm.and %349, %350 : i1
      llvm.cond_br %351, ^bb2, ^bb3
    ^bb2:
      %352 = llvm.trunc %343 : i64 to i32
      %353 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%353, %331, %352, %340) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb3
    ^bb3:
      %354 = llvm.xor %351, %344 : i1
      llvm.cond_br %354, ^bb4, ^bb5
    ^bb4:
      llvm.call @work(%331, %345, %334, %348) : (!llvm.ptr, i64, i64, !llvm.ptr) -> ()
      llvm.br ^bb5
    ^bb5:
      llvm.return %340 : i32
    }
  }
  kernel.native @softmax_b9addc2888a7 : (!fx.tensor<f32[s41, 3, 3]>) -> !fx.tensor<f32[s41, 3, 3]> numbers <[["i64", s41], ["i64", expr("297*s41")]]> attributes {digest = "a4e4e179e77ab3b9"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(16) : i64
      %4 = llvm.getelementptr %0[%3] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %5 = llvm.load %4 {alignment = 8 : i64} : !llvm.ptr -> i64
      %6 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %7 = llvm.mlir.constant(dense<3> : vector<8xi32>) : vector<8xi32>
      %8 = llvm.mlir.constant(dense<-8388608> : vector<8xi32>) : vector<8xi32>
      %9 = llvm.bitcast %8 : vector<8xi32> to vector<8xf32>
      %10 = llvm.mlir.constant(0) : i64
      %11 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %12 = llvm.mlir.constant(36) : i64
      %13 = llvm.mlir.constant(12) : i64
      %14 = llvm.mlir.constant(dense<0.000000e+00> : vector<8xf32>) : vector<8xf32>
      %15 = llvm.mlir.constant(4 : i32) : i32
      %16 = llvm.mlir.constant(1) : i64
      %17 = llvm.mlir.constant(3) : i64
      %18 = llvm.mlir.constant(dense<-87.336441> : vector<8xf32>) : vector<8xf32>
      %19 = llvm.mlir.constant(dense<1.44269502> : vector<8xf32>) : vector<8xf32>
      %20 = llvm.mlir.constant(dense<1262485631> : vector<8xi32>) : vector<8xi32>
      %21 = llvm.bitcast %20 : vector<8xi32> to vector<8xf32>
      %22 = llvm.mlir.constant(dense<-0.693359375> : vector<8xf32>) : vector<8xf32>
      %23 = llvm.mlir.constant(dense<0.000212194442> : vector<8xf32>) : vector<8xf32>
      %24 = llvm.mlir.constant(dense<0.00138706458> : vector<8xf32>) : vector<8xf32>
      %25 = llvm.mlir.constant(dense<0.00836625881> : vector<8xf32>) : vector<8xf32>
      %26 = llvm.mlir.constant(dense<0.0416674353> : vector<8xf32>) : vector<8xf32>
      %27 = llvm.mlir.constant(dense<0.166665465> : vector<8xf32>) : vector<8xf32>
      %28 = llvm.mlir.constant(dense<0.49999997> : vector<8xf32>) : vector<8xf32>
      %29 = llvm.mlir.constant(dense<1.000000e+00> : vector<8xf32>) : vector<8xf32>
      %30 = llvm.mlir.constant(dense<23> : vector<8xi32>) : vector<8xi32>
      %31 = llvm.mlir.constant(dense<8388608> : vector<8xi32>) : vector<8xi32>
      %32 = llvm.mlir.constant(dense<2130706432> : vector<8xi32>) : vector<8xi32>
      %33 = llvm.mlir.constant(dense<1060439283> : vector<8xi32>) : vector<8xi32>
      %34 = llvm.mlir.constant(dense<2.000000e+00> : vector<8xf32>) : vector<8xf32>
      %35 = llvm.mlir.constant(dense<0.222222224> : vector<8xf32>) : vector<8xf32>
      %36 = llvm.mlir.constant(dense<0.285714298> : vector<8xf32>) : vector<8xf32>
      %37 = llvm.mlir.constant(dense<4.000000e-01> : vector<8xf32>) : vector<8xf32>
      %38 = llvm.mlir.constant(dense<0.666666687> : vector<8xf32>) : vector<8xf32>
      %39 = llvm.mlir.constant(dense<-0.000212194442> : vector<8xf32>) : vector<8xf32>
      %40 = llvm.mlir.constant(dense<0.693359375> : vector<8xf32>) : vector<8xf32>
      %41 = llvm.mlir.constant(dense<true> : vector<8xi1>) : vector<8xi1>
      %42 = llvm.mlir.constant(dense<1.17549435e-38> : vector<8xf32>) : vector<8xf32>
      %43 = llvm.mlir.constant(dense<1258291200> : vector<8xi32>) : vector<8xi32>
      %44 = llvm.bitcast %43 : vector<8xi32> to vector<8xf32>
      %45 = llvm.mlir.constant(dense<2143289344> : vector<8xi32>) : vector<8xi32>
      %46 = llvm.bitcast %45 : vector<8xi32> to vector<8xf32>
      %47 = llvm.mlir.constant(dense<2139095040> : vector<8xi32>) : vector<8xi32>
      %48 = llvm.bitcast %47 : vector<8xi32> to vector<8xf32>
      %49 = llvm.mlir.constant(dense<2.300000e+01> : vector<8xf32>) : vector<8xf32>
      %50 = llvm.mlir.constant(8) : i64
      %51 = llvm.getelementptr %0[%50] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %52 = llvm.load %51 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      llvm.br ^bb1
    ^bb1:
      %53 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %53, ^bb2(%1 : i64), ^bb11(%1 : i64)
    ^bb2(%54: i64):
      %55 = llvm.icmp "slt" %6, %7 : vector<8xi32>
      llvm.br ^bb3(%10, %9 : i64, vector<8xf32>)
    ^bb3(%56: i64, %57: vector<8xf32>):
      %58 = llvm.mul %54, %12 : i64
      %59 = llvm.getelementptr %11[%58] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %60 = llvm.mul %56, %13 : i64
      %61 = llvm.getelementptr %59[%60] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %62 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%61, %15, %55, %14) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %63 = kernel.instruction "fcmp ogt"(%62, %57) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %64 = kernel.instruction "select"(%63, %62, %57) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %65 = llvm.add %56, %16 : i64
      %66 = llvm.icmp "slt" %65, %17 : i64
      llvm.cond_br %66, ^bb3(%65, %64 : i64, vector<8xf32>), ^bb4(%65, %64 : i64, vector<8xf32>)
    ^bb4(%67: i64, %68: vector<8xf32>):
      llvm.br ^bb5(%10, %14 : i64, vector<8xf32>)
    ^bb5(%69: i64, %70: vector<8xf32>):
      %71 = llvm.mul %54, %12 : i64
      %72 = llvm.getelementptr %11[%71] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %73 = llvm.mul %69, %13 : i64
      %74 = llvm.getelementptr %72[%73] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %75 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%74, %15, %55, %14) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %76 = llvm.fsub %75, %68 : vector<8xf32>
      %77 = kernel.instruction "fcmp olt"(%76, %18) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %78 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%76, %19, %21) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %79 = llvm.fsub %78, %21 : vector<8xf32>
      %80 = llvm.bitcast %78 : vector<8xf32> to vector<8xi32>
      %81 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%79, %22, %76) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %82 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%79, %23, %81) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %83 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%24, %82, %25) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %84 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%83, %82, %26) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %85 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%84, %82, %27) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %86 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%85, %82, %28) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %87 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%86, %82, %29) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %88 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%87, %82, %29) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %89 = llvm.shl %80, %30 : vector<8xi32>
      %90 = llvm.bitcast %89 : vector<8xi32> to vector<8xf32>
      %91 = llvm.fmul %88, %90 : vector<8xf32>
      %92 = kernel.instruction "select"(%77, %14, %91) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %93 = llvm.fadd %70, %92 : vector<8xf32>
      %94 = llvm.add %69, %16 : i64
      %95 = llvm.icmp "slt" %94, %17 : i64
      llvm.cond_br %95, ^bb5(%94, %93 : i64, vector<8xf32>), ^bb6(%94, %93 : i64, vector<8xf32>)
    ^bb6(%96: i64, %97: vector<8xf32>):
      %98 = llvm.bitcast %97 : vector<8xf32> to vector<8xi32>
      %99 = llvm.sub %98, %31 : vector<8xi32>
      %100 = llvm.icmp "ult" %99, %32 : vector<8xi32>
      %101 = llvm.bitcast %97 : vector<8xf32> to vector<8xi32>
      %102 = llvm.sub %101, %33 : vector<8xi32>
      %103 = llvm.ashr %102, %30 : vector<8xi32>
      %104 = llvm.shl %103, %30 : vector<8xi32>
      %105 = llvm.sub %101, %104 : vector<8xi32>
      %106 = llvm.bitcast %105 : vector<8xi32> to vector<8xf32>
      %107 = llvm.fsub %106, %29 : vector<8xf32>
      %108 = llvm.sitofp %103 : vector<8xi32> to vector<8xf32>
      %109 = llvm.fadd %107, %34 : vector<8xf32>
      %110 = llvm.fdiv %107, %109 : vector<8xf32>
      %111 = llvm.fmul %110, %110 : vector<8xf32>
      %112 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%35, %111, %36) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %113 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%112, %111, %37) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %114 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%113, %111, %38) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %115 = llvm.fneg %107 : vector<8xf32>
      %116 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%114, %111, %115) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %117 = llvm.fmul %108, %39 : vector<8xf32>
      %118 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%110, %116, %117) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %119 = llvm.fadd %118, %107 : vector<8xf32>
      %120 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%108, %40, %119) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %121 = llvm.xor %100, %41 : vector<8xi1>
      %122 = llvm.call_intrinsic "llvm.vector.reduce.or.v8i1"(%121) : (vector<8xi1>) -> i1
      llvm.cond_br %122, ^bb7, ^bb8(%120 : vector<8xf32>)
    ^bb7:
      %123 = kernel.instruction "fcmp olt"(%97, %42) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %124 = kernel.instruction "select"(%123, %44, %29) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %125 = llvm.fmul %97, %124 : vector<8xf32>
      %126 = kernel.instruction "fcmp oeq"(%97, %14) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %127 = kernel.instruction "fcmp olt"(%97, %14) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %128 = kernel.instruction "select"(%127, %46, %97) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %129 = kernel.instruction "select"(%126, %9, %128) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %130 = kernel.instruction "fcmp ogt"(%97, %14) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %131 = kernel.instruction "fcmp olt"(%97, %48) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %132 = llvm.and %130, %131 : vector<8xi1>
      %133 = kernel.instruction "select"(%123, %49, %14) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %134 = llvm.bitcast %125 : vector<8xf32> to vector<8xi32>
      %135 = llvm.sub %134, %33 : vector<8xi32>
      %136 = llvm.ashr %135, %30 : vector<8xi32>
      %137 = llvm.shl %136, %30 : vector<8xi32>
      %138 = llvm.sub %134, %137 : vector<8xi32>
      %139 = llvm.bitcast %138 : vector<8xi32> to vector<8xf32>
      %140 = llvm.fsub %139, %29 : vector<8xf32>
      %141 = llvm.sitofp %136 : vector<8xi32> to vector<8xf32>
      %142 = llvm.fsub %141, %133 : vector<8xf32>
      %143 = llvm.fadd %140, %34 : vector<8xf32>
      %144 = llvm.fdiv %140, %143 : vector<8xf32>
      %145 = llvm.fmul %144, %144 : vector<8xf32>
      %146 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%35, %145, %36) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %147 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%146, %145, %37) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %148 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%147, %145, %38) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %149 = llvm.fneg %140 : vector<8xf32>
      %150 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%148, %145, %149) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %151 = llvm.fmul %142, %39 : vector<8xf32>
      %152 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%144, %150, %151) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %153 = llvm.fadd %152, %140 : vector<8xf32>
      %154 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%142, %40, %153) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %155 = kernel.instruction "select"(%132, %154, %129) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %156 = kernel.instruction "select"(%121, %155, %120) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      llvm.br ^bb8(%156 : vector<8xf32>)
    ^bb8(%157: vector<8xf32>):
      llvm.br ^bb9(%10 : i64)
    ^bb9(%158: i64):
      %159 = llvm.mul %54, %12 : i64
      %160 = llvm.getelementptr %11[%159] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %161 = llvm.mul %158, %13 : i64
      %162 = llvm.getelementptr %160[%161] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %163 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%162, %15, %55, %14) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %164 = llvm.fsub %163, %68 : vector<8xf32>
      %165 = llvm.fsub %164, %157 : vector<8xf32>
      %166 = llvm.mul %54, %12 : i64
      %167 = llvm.getelementptr %52[%166] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %168 = llvm.mul %158, %13 : i64
      %169 = llvm.getelementptr %167[%168] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.masked.store.v8f32.p0"(%165, %169, %15, %55) : (vector<8xf32>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %170 = llvm.add %158, %16 : i64
      %171 = llvm.icmp "slt" %170, %17 : i64
      llvm.cond_br %171, ^bb9(%170 : i64), ^bb10(%170 : i64)
    ^bb10(%172: i64):
      %173 = llvm.add %54, %16 : i64
      %174 = llvm.icmp "slt" %173, %2 : i64
      llvm.cond_br %174, ^bb2(%173 : i64), ^bb11(%173 : i64)
    ^bb11(%175: i64):
      llvm.return
    }
    llvm.func @share(%176: !llvm.ptr) {
      %177 = llvm.mlir.constant(16) : i64
      %178 = llvm.getelementptr %176[%177] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %179 = llvm.load %178 {alignment = 8 : i64} : !llvm.ptr -> i64
      %180 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %181 = llvm.call @omp_get_thread_num() : () -> i32
      %182 = llvm.sext %181 : i32 to i64
      %183 = llvm.call @omp_get_num_threads() : () -> i32
      %184 = llvm.sext %183 : i32 to i64
      %185 = llvm.add %182, %180 : i64
      %186 = llvm.mul %179, %182 : i64
      %187 = llvm.udiv %186, %184 : i64
      %188 = llvm.mul %179, %185 : i64
      %189 = llvm.udiv %188, %184 : i64
      llvm.call @work(%176, %187, %189) : (!llvm.ptr, i64, i64) -> ()
      llvm.return
    }
    llvm.func @entry_eed3d43fa022(%190: !llvm.ptr) -> i32 {
      %191 = llvm.mlir.constant(false) : i1
      %192 = llvm.mlir.constant(16) : i64
      %193 = llvm.getelementptr %190[%192] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %194 = llvm.load %193 {alignment = 8 : i64} : !llvm.ptr -> i64
      %195 = llvm.mlir.constant(24) : i64
      %196 = llvm.getelementptr %190[%195] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %197 = llvm.load %196 {alignment = 8 : i64} : !llvm.ptr -> i64
      %198 = llvm.mlir.constant(1) : i64
      %199 = llvm.mlir.constant(100000) : i64
      %200 = llvm.mlir.constant(0 : i32) : i32
      %201 = llvm.mlir.constant(true) : i1
      %202 = llvm.mlir.constant(0) : i64
      llvm.br ^bb1
    ^bb1:
      %203 = llvm.icmp "sgt" %194, %198 : i64
      %204 = llvm.icmp "sge" %197, %199 : i64
      %205 = llvm.and %203, %204 : i1
      llvm.cond_br %205, ^bb2, ^bb3
    ^bb2:
      %206 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%206, %190, %200, %200) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb3
    ^bb3:
      %207 = llvm.xor %205, %201 : i1
      llvm.cond_br %207, ^bb4, ^bb5
    ^bb4:
      llvm.call @work(%190, %202, %194) : (!llvm.ptr, i64, i64) -> ()
      llvm.br ^bb5
    ^bb5:
      llvm.return %200 : i32
    }
  }
  kernel.native @softmax_add_0196f2285131 : (!fx.tensor<f32[s41, 3, 3]>, !fx.tensor<f32[s41, 3, 3]>) -> !fx.tensor<f32[s41, 3, 3]> numbers <[["i64", expr("9*s41")], ["i64", expr("450*s41")]]> attributes {digest = "7498662599e6d9b5"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(24) : i64
      %4 = llvm.getelementptr %0[%3] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %5 = llvm.load %4 {alignment = 8 : i64} : !llvm.ptr -> i64
      %6 = llvm.mlir.constant(5) : i64
      %7 = llvm.mlir.constant(6) : i64
      %8 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %9 = llvm.mlir.constant(dense<0> : vector<8xi32>) : vector<8xi32>
      %10 = llvm.mlir.constant(0) : i64
      %11 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %12 = llvm.mlir.constant(4) : i64
      %13 = llvm.mlir.constant(dense<0.000000e+00> : vector<8xf32>) : vector<8xf32>
      %14 = llvm.mlir.constant(4 : i32) : i32
      %15 = llvm.mlir.constant(dense<-87.336441> : vector<8xf32>) : vector<8xf32>
      %16 = llvm.mlir.constant(dense<1.44269502> : vector<8xf32>) : vector<8xf32>
      %17 = llvm.mlir.constant(dense<1262485631> : vector<8xi32>) : vector<8xi32>
      %18 = llvm.bitcast %17 : vector<8xi32> to vector<8xf32>
      %19 = llvm.mlir.constant(dense<-0.693359375> : vector<8xf32>) : vector<8xf32>
      %20 = llvm.mlir.constant(dense<0.000212194442> : vector<8xf32>) : vector<8xf32>
      %21 = llvm.mlir.constant(dense<0.00138706458> : vector<8xf32>) : vector<8xf32>
      %22 = llvm.mlir.constant(dense<0.00836625881> : vector<8xf32>) : vector<8xf32>
      %23 = llvm.mlir.constant(dense<0.0416674353> : vector<8xf32>) : vector<8xf32>
      %24 = llvm.mlir.constant(dense<0.166665465> : vector<8xf32>) : vector<8xf32>
      %25 = llvm.mlir.constant(dense<0.49999997> : vector<8xf32>) : vector<8xf32>
      %26 = llvm.mlir.constant(dense<1.000000e+00> : vector<8xf32>) : vector<8xf32>
      %27 = llvm.mlir.constant(dense<23> : vector<8xi32>) : vector<8xi32>
      %28 = llvm.mlir.constant(8) : i64
      %29 = llvm.getelementptr %0[%28] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %30 = llvm.load %29 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %31 = llvm.mlir.constant(16) : i64
      %32 = llvm.getelementptr %0[%31] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %33 = llvm.load %32 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %34 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %35 = llvm.add %5, %6 : i64
      %36 = llvm.udiv %35, %7 : i64
      %37 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %37, ^bb2(%1 : i64), ^bb3(%1 : i64)
    ^bb2(%38: i64):
      %39 = llvm.mul %38, %7 : i64
      %40 = llvm.sub %5, %39 : i64
      %41 = llvm.call_intrinsic "llvm.smin.i64"(%40, %7) : (i64, i64) -> i64
      %42 = llvm.trunc %41 : i64 to i32
      %43 = llvm.insertelement %42, %9[%10 : i64] : vector<8xi32>
      %44 = llvm.shufflevector %43, %43 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xi32>
      %45 = llvm.icmp "slt" %8, %44 : vector<8xi32>
      %46 = llvm.mul %39, %12 : i64
      %47 = llvm.getelementptr %11[%46] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %48 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%47, %14, %45, %13) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %49 = llvm.shufflevector %48, %48 [1, 2, 3, 4, 5, 6, 7, 7] : vector<8xf32>
      %50 = kernel.instruction "fcmp ogt"(%49, %48) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %51 = kernel.instruction "select"(%50, %49, %48) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %52 = llvm.shufflevector %48, %48 [2, 3, 4, 5, 6, 7, 7, 7] : vector<8xf32>
      %53 = kernel.instruction "fcmp ogt"(%52, %51) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %54 = kernel.instruction "select"(%53, %52, %51) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %55 = llvm.shufflevector %54, %54 [0, 0, 0, 3, 3, 3, 6, 6] : vector<8xf32>
      %56 = llvm.fsub %48, %55 : vector<8xf32>
      %57 = kernel.instruction "fcmp olt"(%56, %15) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %58 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%56, %16, %18) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %59 = llvm.fsub %58, %18 : vector<8xf32>
      %60 = llvm.bitcast %58 : vector<8xf32> to vector<8xi32>
      %61 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%59, %19, %56) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %62 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%59, %20, %61) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %63 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%21, %62, %22) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %64 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%63, %62, %23) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %65 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%64, %62, %24) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %66 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%65, %62, %25) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %67 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%66, %62, %26) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %68 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%67, %62, %26) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %69 = llvm.shl %60, %27 : vector<8xi32>
      %70 = llvm.bitcast %69 : vector<8xi32> to vector<8xf32>
      %71 = llvm.fmul %68, %70 : vector<8xf32>
      %72 = kernel.instruction "select"(%57, %13, %71) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %73 = llvm.shufflevector %72, %72 [1, 2, 3, 4, 5, 6, 7, 7] : vector<8xf32>
      %74 = llvm.fadd %72, %73 : vector<8xf32>
      %75 = llvm.shufflevector %72, %72 [2, 3, 4, 5, 6, 7, 7, 7] : vector<8xf32>
      %76 = llvm.fadd %74, %75 : vector<8xf32>
      %77 = llvm.shufflevector %76, %76 [0, 0, 0, 3, 3, 3, 6, 6] : vector<8xf32>
      %78 = llvm.fdiv %26, %77 : vector<8xf32>
      %79 = llvm.fmul %72, %78 : vector<8xf32>
      %80 = llvm.mul %39, %12 : i64
      %81 = llvm.getelementptr %30[%80] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %82 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%81, %14, %45, %13) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %83 = llvm.fadd %79, %82 : vector<8xf32>
      %84 = llvm.mul %39, %12 : i64
      %85 = llvm.getelementptr %33[%84] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.masked.store.v8f32.p0"(%83, %85, %14, %45) : (vector<8xf32>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %86 = llvm.add %38, %34 : i64
      %87 = llvm.icmp "slt" %86, %2 : i64
      llvm.cond_br %87, ^bb2(%86 : i64), ^bb3(%86 : i64)
    ^bb3(%88: i64):
      llvm.return
    }
    llvm.func @share(%89: !llvm.ptr) {
      %90 = llvm.mlir.constant(24) : i64
      %91 = llvm.getelementptr %89[%90] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %92 = llvm.load %91 {alignment = 8 : i64} : !llvm.ptr -> i64
      %93 = llvm.mlir.constant(5) : i64
      %94 = llvm.mlir.constant(6) : i64
      %95 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %96 = llvm.call @omp_get_thread_num() : () -> i32
      %97 = llvm.sext %96 : i32 to i64
      %98 = llvm.call @omp_get_num_threads() : () -> i32
      %99 = llvm.sext %98 : i32 to i64
      %100 = llvm.add %92, %93 : i64
      %101 = llvm.udiv %100, %94 : i64
      %102 = llvm.add %97, %95 : i64
      %103 = llvm.mul %101, %97 : i64
      %104 = llvm.udiv %103, %99 : i64
      %105 = llvm.mul %101, %102 : i64
      %106 = llvm.udiv %105, %99 : i64
      llvm.call @work(%89, %104, %106) : (!llvm.ptr, i64, i64) -> ()
      llvm.return
    }
    llvm.func @entry_531cbd9c6a56(%107: !llvm.ptr) -> i32 {
      %108 = llvm.mlir.constant(false) : i1
      %109 = llvm.mlir.constant(24) : i64
      %110 = llvm.getelementptr %107[%109] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %111 = llvm.load %110 {alignment = 8 : i64} : !llvm.ptr -> i64
      %112 = llvm.mlir.constant(5) : i64
      %113 = llvm.mlir.constant(6) : i64
      %114 = llvm.mlir.constant(32) : i64
      %115 = llvm.getelementptr %107[%114] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %116 = llvm.load %115 {alignment = 8 : i64} : !llvm.ptr -> i64
      %117 = llvm.mlir.constant(1) : i64
      %118 = llvm.mlir.constant(100000) : i64
      %119 = llvm.mlir.constant(0 : i32) : i32
      %120 = llvm.mlir.constant(true) : i1
      %121 = llvm.mlir.constant(0) : i64
      llvm.br ^bb1
    ^bb1:
      %122 = llvm.add %111, %112 : i64
      %123 = llvm.udiv %122, %113 : i64
      %124 = llvm.icmp "sgt" %123, %117 : i64
      %125 = llvm.icmp "sge" %116, %118 : i64
      %126 = llvm.and %124, %125 : i1
      llvm.cond_br %126, ^bb2, ^bb3
    ^bb2:
      %127 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%127, %107, %119, %119) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb3
    ^bb3:
      %128 = llvm.xor %126, %120 : i1
      llvm.cond_br %128, ^bb4, ^bb5
    ^bb4:
      llvm.call @work(%107, %121, %123) : (!llvm.ptr, i64, i64) -> ()
      llvm.br ^bb5
    ^bb5:
      llvm.return %119 : i32
    }
  }
  kernel.native @copy_6a88720f5536 : (!fx.tensor<f32[s41, 3, 4] strides [4, "4*s41", 1]>) -> !fx.tensor<f32[s41, 3, 4] strides [24, 8, 1]> numbers <[["i64", s41], ["i64", expr("16*s41")], ["i64", expr("24*s41")]]> attributes {digest = "2954a5fd015cce5c"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(16) : i64
      %4 = llvm.getelementptr %0[%3] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %5 = llvm.load %4 {alignment = 8 : i64} : !llvm.ptr -> i64
      %6 = llvm.mlir.constant(3) : i64
      %7 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %8 = llvm.mlir.constant(dense<4> : vector<8xi32>) : vector<8xi32>
      %9 = llvm.mlir.constant(0) : i64
      %10 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %11 = llvm.mlir.constant(24) : i64
      %12 = llvm.getelementptr %0[%11] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %13 = llvm.load %12 {alignment = 8 : i64} : !llvm.ptr -> i64
      %14 = llvm.mlir.constant(dense<0.000000e+00> : vector<8xf32>) : vector<8xf32>
      %15 = llvm.mlir.constant(4 : i32) : i32
      %16 = llvm.mlir.constant(8) : i64
      %17 = llvm.getelementptr %0[%16] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %18 = llvm.load %17 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %19 = llvm.mlir.constant(96) : i64
      %20 = llvm.mlir.constant(32) : i64
      %21 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %22 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %22, ^bb2(%1 : i64), ^bb5(%1 : i64)
    ^bb2(%23: i64):
      %24 = llvm.urem %23, %6 : i64
      %25 = llvm.udiv %23, %6 : i64
      %26 = llvm.sub %2, %23 : i64
      %27 = llvm.sub %6, %24 : i64
      %28 = llvm.call_intrinsic "llvm.smin.i64"(%26, %27) : (i64, i64) -> i64
      %29 = llvm.add %24, %28 : i64
      %30 = llvm.icmp "slt" %24, %29 : i64
      llvm.cond_br %30, ^bb3(%24 : i64), ^bb4(%24 : i64)
    ^bb3(%31: i64):
      %32 = llvm.icmp "slt" %7, %8 : vector<8xi32>
      %33 = llvm.mul %25, %3 : i64
      %34 = llvm.getelementptr %10[%33] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %35 = llvm.mul %31, %13 : i64
      %36 = llvm.getelementptr %34[%35] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %37 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%36, %15, %32, %14) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %38 = llvm.mul %25, %19 : i64
      %39 = llvm.getelementptr %18[%38] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %40 = llvm.mul %31, %20 : i64
      %41 = llvm.getelementptr %39[%40] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.masked.store.v8f32.p0"(%37, %41, %15, %32) : (vector<8xf32>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %42 = llvm.add %31, %21 : i64
      %43 = llvm.icmp "slt" %42, %29 : i64
      llvm.cond_br %43, ^bb3(%42 : i64), ^bb4(%42 : i64)
    ^bb4(%44: i64):
      %45 = llvm.add %23, %28 : i64
      %46 = llvm.icmp "slt" %45, %2 : i64
      llvm.cond_br %46, ^bb2(%45 : i64), ^bb5(%45 : i64)
    ^bb5(%47: i64):
      llvm.return
    }
    llvm.func @share(%48: !llvm.ptr) {
      %49 = llvm.mlir.constant(16) : i64
      %50 = llvm.getelementptr %48[%49] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %51 = llvm.load %50 {alignment = 8 : i64} : !llvm.ptr -> i64
      %52 = llvm.mlir.constant(3) : i64
      %53 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %54 = llvm.call @omp_get_thread_num() : () -> i32
      %55 = llvm.sext %54 : i32 to i64
      %56 = llvm.call @omp_get_num_threads() : () -> i32
      %57 = llvm.sext %56 : i32 to i64
      %58 = llvm.mul %51, %52 : i64
      %59 = llvm.add %55, %53 : i64
      %60 = llvm.mul %58, %55 : i64
      %61 = llvm.udiv %60, %57 : i64
      %62 = llvm.mul %58, %59 : i64
      %63 = llvm.udiv %62, %57 : i64
      llvm.call @work(%48, %61, %63) : (!llvm.ptr, i64, i64) -> ()
      llvm.return
    }
    llvm.func @entry_ba9e60447f61(%64: !llvm.ptr) -> i32 {
      %65 = llvm.mlir.constant(false) : i1
      %66 = llvm.mlir.constant(16) : i64
      %67 = llvm.getelementptr %64[%66] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %68 = llvm.load %67 {alignment = 8 : i64} : !llvm.ptr -> i64
      %69 = llvm.mlir.constant(3) : i64
      %70 = llvm.mlir.constant(32) : i64
      %71 = llvm.getelementptr %64[%70] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %72 = llvm.load %71 {alignment = 8 : i64} : !llvm.ptr -> i64
      %73 = llvm.mlir.constant(1) : i64
      %74 = llvm.mlir.constant(100000) : i64
      %75 = llvm.mlir.constant(0 : i32) : i32
      %76 = llvm.mlir.constant(true) : i1
      %77 = llvm.mlir.constant(0) : i64
      llvm.br ^bb1
    ^bb1:
      %78 = llvm.mul %68, %69 : i64
      %79 = llvm.icmp "sgt" %78, %73 : i64
      %80 = llvm.icmp "sge" %72, %74 : i64
      %81 = llvm.and %79, %80 : i1
      llvm.cond_br %81, ^bb2, ^bb3
    ^bb2:
      %82 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%82, %64, %75, %75) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb3
    ^bb3:
      %83 = llvm.xor %81, %76 : i1
      llvm.cond_br %83, ^bb4, ^bb5
    ^bb4:
      llvm.call @work(%64, %77, %78) : (!llvm.ptr, i64, i64) -> ()
      llvm.br ^bb5
    ^bb5:
      llvm.return %75 : i32
    }
  }
  kernel.native @copy_3ed083defb8c : (!fx.tensor<f32[s41, 3, 4]>) -> !fx.tensor<bf16[s41, 3, 4]> numbers <[["i64", expr("12*s41")], ["i64", expr("36*s41")]]> attributes {digest = "09c9e3f957ebc3ce"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(16) : i64
      %4 = llvm.getelementptr %0[%3] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %5 = llvm.load %4 {alignment = 8 : i64} : !llvm.ptr -> i64
      %6 = llvm.mlir.constant(1023) : i64
      %7 = llvm.mlir.constant(1024) : i64
      %8 = llvm.mlir.constant(32) : i64
      %9 = llvm.mlir.constant(0) : i64
      %10 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %11 = llvm.mlir.constant(4) : i64
      %12 = llvm.mlir.constant(dense<32767> : vector<32xi32>) : vector<32xi32>
      %13 = llvm.mlir.constant(dense<16> : vector<32xi32>) : vector<32xi32>
      %14 = llvm.mlir.constant(dense<1> : vector<32xi32>) : vector<32xi32>
      %15 = llvm.mlir.constant(dense<-65536> : vector<32xi32>) : vector<32xi32>
      %16 = llvm.mlir.constant(dense<2143289344> : vector<32xi32>) : vector<32xi32>
      %17 = llvm.mlir.constant(8) : i64
      %18 = llvm.getelementptr %0[%17] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %19 = llvm.load %18 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %20 = llvm.mlir.constant(2) : i64
      %21 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %22 = llvm.mlir.constant(dense<0> : vector<8xi32>) : vector<8xi32>
      %23 = llvm.mlir.constant(dense<0.000000e+00> : vector<8xf32>) : vector<8xf32>
      %24 = llvm.mlir.constant(4 : i32) : i32
      %25 = llvm.mlir.constant(dense<32767> : vector<8xi32>) : vector<8xi32>
      %26 = llvm.mlir.constant(dense<16> : vector<8xi32>) : vector<8xi32>
      %27 = llvm.mlir.constant(dense<1> : vector<8xi32>) : vector<8xi32>
      %28 = llvm.mlir.constant(dense<-65536> : vector<8xi32>) : vector<8xi32>
      %29 = llvm.mlir.constant(dense<2143289344> : vector<8xi32>) : vector<8xi32>
      %30 = llvm.mlir.constant(2 : i32) : i32
      %31 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %32 = llvm.add %5, %6 : i64
      %33 = llvm.udiv %32, %7 : i64
      %34 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %34, ^bb2(%1 : i64), ^bb7(%1 : i64)
    ^bb2(%35: i64):
      %36 = llvm.mul %35, %7 : i64
      %37 = llvm.sub %5, %36 : i64
      %38 = llvm.call_intrinsic "llvm.smin.i64"(%37, %7) : (i64, i64) -> i64
      %39 = llvm.udiv %38, %8 : i64
      %40 = llvm.mul %39, %8 : i64
      %41 = llvm.icmp "slt" %9, %40 : i64
      llvm.cond_br %41, ^bb3(%9 : i64), ^bb4(%9 : i64)
    ^bb3(%42: i64):
      %43 = llvm.add %36, %42 : i64
      %44 = llvm.mul %43, %11 : i64
      %45 = llvm.getelementptr %10[%44] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %46 = llvm.load %45 {alignment = 4 : i64} : !llvm.ptr -> vector<32xf32>
      %47 = llvm.bitcast %46 : vector<32xf32> to vector<32xi32>
      %48 = llvm.add %47, %12 : vector<32xi32>
      %49 = llvm.ashr %47, %13 : vector<32xi32>
      %50 = llvm.and %49, %14 : vector<32xi32>
      %51 = llvm.add %48, %50 : vector<32xi32>
      %52 = llvm.and %51, %15 : vector<32xi32>
      %53 = kernel.instruction "fcmp oeq"(%46, %46) : (vector<32xf32>, vector<32xf32>) -> vector<32xi1>
      %54 = kernel.instruction "select"(%53, %52, %16) : (vector<32xi1>, vector<32xi32>, vector<32xi32>) -> vector<32xi32>
      %55 = llvm.bitcast %54 : vector<32xi32> to vector<32xf32>
      %56 = llvm.mul %43, %20 : i64
      %57 = llvm.getelementptr %19[%56] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %58 = llvm.bitcast %55 : vector<32xf32> to vector<32xi32>
      %59 = llvm.ashr %58, %13 : vector<32xi32>
      %60 = llvm.trunc %59 : vector<32xi32> to vector<32xi16>
      llvm.store %60, %57 {alignment = 2 : i64} : vector<32xi16>, !llvm.ptr
      %61 = llvm.add %42, %8 : i64
      %62 = llvm.icmp "slt" %61, %40 : i64
      llvm.cond_br %62, ^bb3(%61 : i64), ^bb4(%61 : i64)
    ^bb4(%63: i64):
      %64 = llvm.icmp "slt" %40, %38 : i64
      llvm.cond_br %64, ^bb5(%40 : i64), ^bb6(%40 : i64)
    ^bb5(%65: i64):
      %66 = llvm.sub %38, %65 : i64
      %67 = llvm.trunc %66 : i64 to i32
      %68 = llvm.insertelement %67, %22[%9 : i64] : vector<8xi32>
      %69 = llvm.shufflevector %68, %68 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xi32>
      %70 = llvm.icmp "slt" %21, %69 : vector<8xi32>
      %71 = llvm.add %36, %65 : i64
      %72 = llvm.mul %71, %11 : i64
      %73 = llvm.getelementptr %10[%72] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %74 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%73, %24, %70, %23) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %75 = llvm.bitcast %74 : vector<8xf32> to vector<8xi32>
      %76 = llvm.add %75, %25 : vector<8xi32>
      %77 = llvm.ashr %75, %26 : vector<8xi32>
      %78 = llvm.and %77, %27 : vector<8xi32>
      %79 = llvm.add %76, %78 : vector<8xi32>
      %80 = llvm.and %79, %28 : vector<8xi32>
      %81 = kernel.instruction "fcmp oeq"(%74, %74) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %82 = kernel.instruction "select"(%81, %80, %29) : (vector<8xi1>, vector<8xi32>, vector<8xi32>) -> vector<8xi32>
      %83 = llvm.bitcast %82 : vector<8xi32> to vector<8xf32>
      %84 = llvm.mul %71, %20 : i64
      %85 = llvm.getelementptr %19[%84] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %86 = llvm.bitcast %83 : vector<8xf32> to vector<8xi32>
      %87 = llvm.ashr %86, %26 : vector<8xi32>
      %88 = llvm.trunc %87 : vector<8xi32> to vector<8xi16>
      llvm.call_intrinsic "llvm.masked.store.v8i16.p0"(%88, %85, %30, %70) : (vector<8xi16>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %89 = llvm.add %65, %17 : i64
      %90 = llvm.icmp "slt" %89, %38 : i64
      llvm.cond_br %90, ^bb5(%89 : i64), ^bb6(%89 : i64)
    ^bb6(%91: i64):
      %92 = llvm.add %35, %31 : i64
      %93 = llvm.icmp "slt" %92, %2 : i64
      llvm.cond_br %93, ^bb2(%92 : i64), ^bb7(%92 : i64)
    ^bb7(%94: i64):
      llvm.return
    }
    llvm.func @share(%95: !llvm.ptr) {
      %96 = llvm.mlir.constant(16) : i64
      %97 = llvm.getelementptr %95[%96] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %98 = llvm.load %97 {alignment = 8 : i64} : !llvm.ptr -> i64
      %99 = llvm.mlir.constant(1023) : i64
      %100 = llvm.mlir.constant(1024) : i64
      %101 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %102 = llvm.call @omp_get_thread_num() : () -> i32
      %103 = llvm.sext %102 : i32 to i64
      %104 = llvm.call @omp_get_num_threads() : () -> i32
      %105 = llvm.sext %104 : i32 to i64
      %106 = llvm.add %98, %99 : i64
      %107 = llvm.udiv %106, %100 : i64
      %108 = llvm.add %103, %101 : i64
      %109 = llvm.mul %107, %103 : i64
      %110 = llvm.udiv %109, %105 : i64
      %111 = llvm.mul %107, %108 : i64
      %112 = llvm.udiv %111, %105 : i64
      llvm.call @work(%95, %110, %112) : (!llvm.ptr, i64, i64) -> ()
      llvm.return
    }
    llvm.func @entry_17d674775982(%113: !llvm.ptr) -> i32 {
      %114 = llvm.mlir.constant(false) : i1
      %115 = llvm.mlir.constant(16) : i64
      %116 = llvm.getelementptr %113[%115] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %117 = llvm.load %116 {alignment = 8 : i64} : !llvm.ptr -> i64
      %118 = llvm.mlir.constant(1023) : i64
      %119 = llvm.mlir.constant(1024) : i64
      %120 = llvm.mlir.constant(24) : i64
      %121 = llvm.getelementptr %113[%120] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %122 = llvm.load %121 {alignment = 8 : i64} : !llvm.ptr -> i64
      %123 = llvm.mlir.constant(1) : i64
      %124 = llvm.mlir.constant(100000) : i64
      %125 = llvm.mlir.constant(0 : i32) : i32
      %126 = llvm.mlir.constant(true) : i1
      %127 = llvm.mlir.constant(0) : i64
      llvm.br ^bb1
    ^bb1:
      %128 = llvm.add %117, %118 : i64
      %129 = llvm.udiv %128, %119 : i64
      %130 = llvm.icmp "sgt" %129, %123 : i64
      %131 = llvm.icmp "sge" %122, %124 : i64
      %132 = llvm.and %130, %131 : i1
      llvm.cond_br %132, ^bb2, ^bb3
    ^bb2:
      %133 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%133, %113, %125, %125) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb3
    ^bb3:
      %134 = llvm.xor %132, %126 : i1
      llvm.cond_br %134, ^bb4, ^bb5
    ^bb4:
      llvm.call @work(%113, %127, %129) : (!llvm.ptr, i64, i64) -> ()
      llvm.br ^bb5
    ^bb5:
      llvm.return %125 : i32
    }
  }
  kernel.native @linear_add_8127fbb296d0 : (!fx.tensor<bf16["3*s41", 4]>, !fx.tensor<bf16[1, 4, 16]>, !fx.tensor<bf16[1, 4]>) -> !fx.tensor<bf16["3*s41", 4]> numbers <[["i64", expr("3*s41")], ["i64", expr("48*s41 + 64")]]> scratch <28672> attributes {digest = "d99d442f24787d91"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64, %3: !llvm.ptr) {
      %4 = llvm.mlir.constant(48) : i64
      %5 = llvm.getelementptr %0[%4] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %6 = llvm.load %5 {alignment = 8 : i64} : !llvm.ptr -> i64
      %7 = llvm.mlir.constant(256) : i64
      %8 = llvm.mlir.constant(0) : i64
      %9 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %10 = llvm.mlir.constant(dense<4> : vector<8xi32>) : vector<8xi32>
      %11 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %12 = llvm.mlir.constant(8) : i64
      %13 = llvm.mlir.constant(dense<0> : vector<8xi16>) : vector<8xi16>
      %14 = llvm.mlir.constant(2 : i32) : i32
      %15 = llvm.mlir.constant(dense<16> : vector<8xi32>) : vector<8xi32>
      %16 = llvm.mlir.constant(64) : i64
      %17 = llvm.mlir.constant(1) : i64
      %18 = llvm.mlir.constant(16) : i64
      %19 = llvm.mlir.constant(2) : i64
      %20 = llvm.mlir.constant(3) : i64
      %21 = llvm.mlir.constant(dense<0.000000e+00> : vector<16xf32>) : vector<16xf32>
      %22 = llvm.getelementptr %0[%12] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %23 = llvm.load %22 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %24 = llvm.mlir.constant(4) : i64
      %25 = llvm.mlir.constant(3072) : i64
      %26 = llvm.mlir.constant(0 : i32) : i32
      %27 = llvm.mlir.constant(1 : i32) : i32
      %28 = llvm.mlir.constant(3136) : i64
      %29 = llvm.mlir.constant(dense<16> : vector<16xi32>) : vector<16xi32>
      %30 = llvm.mlir.constant(32) : i64
      %31 = llvm.mlir.constant(96) : i64
      %32 = llvm.mlir.constant(12) : i64
      %33 = llvm.mlir.constant(128) : i64
      %34 = llvm.mlir.constant(192) : i64
      %35 = llvm.getelementptr %0[%18] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %36 = llvm.load %35 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %37 = llvm.mlir.constant(24) : i64
      %38 = llvm.getelementptr %0[%37] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %39 = llvm.load %38 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %40 = llvm.mlir.constant(dense<32767> : vector<8xi32>) : vector<8xi32>
      %41 = llvm.mlir.constant(dense<1> : vector<8xi32>) : vector<8xi32>
      %42 = llvm.mlir.constant(dense<-65536> : vector<8xi32>) : vector<8xi32>
      %43 = llvm.mlir.constant(dense<2143289344> : vector<8xi32>) : vector<8xi32>
      %44 = llvm.mlir.constant(dense<0> : vector<8xi32>) : vector<8xi32>
      llvm.br ^bb1
    ^bb1:
      %45 = llvm.getelementptr %3[%7] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %46 = llvm.icmp "slt" %8, %6 : i64
      llvm.cond_br %46, ^bb2(%8 : i64), ^bb3(%8 : i64)
    ^bb2(%47: i64):
      %48 = llvm.icmp "slt" %9, %10 : vector<8xi32>
      %49 = llvm.mul %47, %12 : i64
      %50 = llvm.getelementptr %11[%49] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %51 = llvm.call_intrinsic "llvm.masked.load.v8i16.p0"(%50, %14, %48, %13) : (!llvm.ptr, i32, vector<8xi1>, vector<8xi16>) -> vector<8xi16>
      %52 = llvm.zext %51 : vector<8xi16> to vector<8xi32>
      %53 = llvm.shl %52, %15 : vector<8xi32>
      %54 = llvm.bitcast %53 : vector<8xi32> to vector<8xf32>
      %55 = llvm.mul %47, %16 : i64
      %56 = llvm.getelementptr %45[%55] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %54, %56 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %57 = llvm.add %47, %17 : i64
      %58 = llvm.icmp "slt" %57, %6 : i64
      llvm.cond_br %58, ^bb2(%57 : i64), ^bb3(%57 : i64)
    ^bb3(%59: i64):
      %60 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %60, ^bb4(%1 : i64), ^bb13(%1 : i64)
    ^bb4(%61: i64):
      %62 = llvm.call_intrinsic "llvm.smin.i64"(%61, %8) : (i64, i64) -> i64
      %63 = llvm.mul %62, %18 : i64
      %64 = llvm.add %61, %17 : i64
      %65 = llvm.call_intrinsic "llvm.smin.i64"(%64, %8) : (i64, i64) -> i64
      %66 = llvm.mul %65, %18 : i64
      %67 = llvm.add %61, %19 : i64
      %68 = llvm.call_intrinsic "llvm.smin.i64"(%67, %8) : (i64, i64) -> i64
      %69 = llvm.mul %68, %18 : i64
      %70 = llvm.add %61, %20 : i64
      %71 = llvm.call_intrinsic "llvm.smin.i64"(%70, %8) : (i64, i64) -> i64
      %72 = llvm.mul %71, %18 : i64
      %73 = llvm.udiv %63, %18 : i64
      %74 = llvm.mul %73, %24 : i64
      %75 = llvm.mul %74, %18 : i64
      %76 = llvm.urem %63, %18 : i64
      %77 = llvm.add %75, %76 : i64
      %78 = llvm.mul %77, %19 : i64
      %79 = llvm.getelementptr %23[%78] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %80 = llvm.udiv %66, %18 : i64
      %81 = llvm.mul %80, %24 : i64
      %82 = llvm.mul %81, %18 : i64
      %83 = llvm.urem %66, %18 : i64
      %84 = llvm.add %82, %83 : i64
      %85 = llvm.mul %84, %19 : i64
      %86 = llvm.getelementptr %23[%85] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %87 = llvm.udiv %69, %18 : i64
      %88 = llvm.mul %87, %24 : i64
      %89 = llvm.mul %88, %18 : i64
      %90 = llvm.urem %69, %18 : i64
      %91 = llvm.add %89, %90 : i64
      %92 = llvm.mul %91, %19 : i64
      %93 = llvm.getelementptr %23[%92] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %94 = llvm.udiv %72, %18 : i64
      %95 = llvm.mul %94, %24 : i64
      %96 = llvm.mul %95, %18 : i64
      %97 = llvm.urem %72, %18 : i64
      %98 = llvm.add %96, %97 : i64
      %99 = llvm.mul %98, %19 : i64
      %100 = llvm.getelementptr %23[%99] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %101 = llvm.getelementptr %79[%25] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%101, %26, %14, %27) : (!llvm.ptr, i32, i32, i32) -> ()
      %102 = llvm.getelementptr %86[%25] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%102, %26, %14, %27) : (!llvm.ptr, i32, i32, i32) -> ()
      %103 = llvm.getelementptr %93[%25] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%103, %26, %14, %27) : (!llvm.ptr, i32, i32, i32) -> ()
      %104 = llvm.getelementptr %100[%25] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%104, %26, %14, %27) : (!llvm.ptr, i32, i32, i32) -> ()
      %105 = llvm.getelementptr %79[%28] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%105, %26, %14, %27) : (!llvm.ptr, i32, i32, i32) -> ()
      %106 = llvm.getelementptr %86[%28] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%106, %26, %14, %27) : (!llvm.ptr, i32, i32, i32) -> ()
      %107 = llvm.getelementptr %93[%28] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%107, %26, %14, %27) : (!llvm.ptr, i32, i32, i32) -> ()
      %108 = llvm.getelementptr %100[%28] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%108, %26, %14, %27) : (!llvm.ptr, i32, i32, i32) -> ()
      %109 = llvm.load %79 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %110 = llvm.zext %109 : vector<16xi16> to vector<16xi32>
      %111 = llvm.shl %110, %29 : vector<16xi32>
      %112 = llvm.bitcast %111 : vector<16xi32> to vector<16xf32>
      %113 = llvm.load %86 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %114 = llvm.zext %113 : vector<16xi16> to vector<16xi32>
      %115 = llvm.shl %114, %29 : vector<16xi32>
      %116 = llvm.bitcast %115 : vector<16xi32> to vector<16xf32>
      %117 = llvm.load %93 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %118 = llvm.zext %117 : vector<16xi16> to vector<16xi32>
      %119 = llvm.shl %118, %29 : vector<16xi32>
      %120 = llvm.bitcast %119 : vector<16xi32> to vector<16xf32>
      %121 = llvm.load %100 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %122 = llvm.zext %121 : vector<16xi16> to vector<16xi32>
      %123 = llvm.shl %122, %29 : vector<16xi32>
      %124 = llvm.bitcast %123 : vector<16xi32> to vector<16xf32>
      %125 = llvm.load %45 {alignment = 4 : i64} : !llvm.ptr -> f32
      %126 = llvm.insertelement %125, %21[%8 : i64] : vector<16xf32>
      %127 = llvm.shufflevector %126, %126 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %128 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%127, %112, %21) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %129 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%127, %116, %21) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %130 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%127, %120, %21) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %131 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%127, %124, %21) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %132 = llvm.getelementptr %79[%30] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %133 = llvm.load %132 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %134 = llvm.zext %133 : vector<16xi16> to vector<16xi32>
      %135 = llvm.shl %134, %29 : vector<16xi32>
      %136 = llvm.bitcast %135 : vector<16xi32> to vector<16xf32>
      %137 = llvm.getelementptr %86[%30] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %138 = llvm.load %137 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %139 = llvm.zext %138 : vector<16xi16> to vector<16xi32>
      %140 = llvm.shl %139, %29 : vector<16xi32>
      %141 = llvm.bitcast %140 : vector<16xi32> to vector<16xf32>
      %142 = llvm.getelementptr %93[%30] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %143 = llvm.load %142 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %144 = llvm.zext %143 : vector<16xi16> to vector<16xi32>
      %145 = llvm.shl %144, %29 : vector<16xi32>
      %146 = llvm.bitcast %145 : vector<16xi32> to vector<16xf32>
      %147 = llvm.getelementptr %100[%30] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %148 = llvm.load %147 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %149 = llvm.zext %148 : vector<16xi16> to vector<16xi32>
      %150 = llvm.shl %149, %29 : vector<16xi32>
      %151 = llvm.bitcast %150 : vector<16xi32> to vector<16xf32>
      %152 = llvm.getelementptr %45[%24] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %153 = llvm.load %152 {alignment = 4 : i64} : !llvm.ptr -> f32
      %154 = llvm.insertelement %153, %21[%8 : i64] : vector<16xf32>
      %155 = llvm.shufflevector %154, %154 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %156 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%155, %136, %128) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %157 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%155, %141, %129) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %158 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%155, %146, %130) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %159 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%155, %151, %131) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %160 = llvm.getelementptr %79[%16] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %161 = llvm.load %160 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %162 = llvm.zext %161 : vector<16xi16> to vector<16xi32>
      %163 = llvm.shl %162, %29 : vector<16xi32>
      %164 = llvm.bitcast %163 : vector<16xi32> to vector<16xf32>
      %165 = llvm.getelementptr %86[%16] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %166 = llvm.load %165 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %167 = llvm.zext %166 : vector<16xi16> to vector<16xi32>
      %168 = llvm.shl %167, %29 : vector<16xi32>
      %169 = llvm.bitcast %168 : vector<16xi32> to vector<16xf32>
      %170 = llvm.getelementptr %93[%16] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %171 = llvm.load %170 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %172 = llvm.zext %171 : vector<16xi16> to vector<16xi32>
      %173 = llvm.shl %172, %29 : vector<16xi32>
      %174 = llvm.bitcast %173 : vector<16xi32> to vector<16xf32>
      %175 = llvm.getelementptr %100[%16] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %176 = llvm.load %175 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %177 = llvm.zext %176 : vector<16xi16> to vector<16xi32>
      %178 = llvm.shl %177, %29 : vector<16xi32>
      %179 = llvm.bitcast %178 : vector<16xi32> to vector<16xf32>
      %180 = llvm.getelementptr %45[%12] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %181 = llvm.load %180 {alignment = 4 : i64} : !llvm.ptr -> f32
      %182 = llvm.insertelement %181, %21[%8 : i64] : vector<16xf32>
      %183 = llvm.shufflevector %182, %182 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %184 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%183, %164, %156) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %185 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%183, %169, %157) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %186 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%183, %174, %158) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %187 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%183, %179, %159) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %188 = llvm.getelementptr %79[%31] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %189 = llvm.load %188 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %190 = llvm.zext %189 : vector<16xi16> to vector<16xi32>
      %191 = llvm.shl %190, %29 : vector<16xi32>
      %192 = llvm.bitcast %191 : vector<16xi32> to vector<16xf32>
      %193 = llvm.getelementptr %86[%31] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %194 = llvm.load %193 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %195 = llvm.zext %194 : vector<16xi16> to vector<16xi32>
      %196 = llvm.shl %195, %29 : vector<16xi32>
      %197 = llvm.bitcast %196 : vector<16xi32> to vector<16xf32>
      %198 = llvm.getelementptr %93[%31] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %199 = llvm.load %198 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %200 = llvm.zext %199 : vector<16xi16> to vector<16xi32>
      %201 = llvm.shl %200, %29 : vector<16xi32>
      %202 = llvm.bitcast %201 : vector<16xi32> to vector<16xf32>
      %203 = llvm.getelementptr %100[%31] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %204 = llvm.load %203 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %205 = llvm.zext %204 : vector<16xi16> to vector<16xi32>
      %206 = llvm.shl %205, %29 : vector<16xi32>
      %207 = llvm.bitcast %206 : vector<16xi32> to vector<16xf32>
      %208 = llvm.getelementptr %45[%32] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %209 = llvm.load %208 {alignment = 4 : i64} : !llvm.ptr -> f32
      %210 = llvm.insertelement %209, %21[%8 : i64] : vector<16xf32>
      %211 = llvm.shufflevector %210, %210 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %212 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%211, %192, %184) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %213 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%211, %197, %185) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %214 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%211, %202, %186) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %215 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%211, %207, %187) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      llvm.store %212, %3 {alignment = 4 : i64} : vector<16xf32>, !llvm.ptr
      %216 = llvm.getelementptr %3[%16] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %213, %216 {alignment = 4 : i64} : vector<16xf32>, !llvm.ptr
      %217 = llvm.getelementptr %3[%33] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %214, %217 {alignment = 4 : i64} : vector<16xf32>, !llvm.ptr
      %218 = llvm.getelementptr %3[%34] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %215, %218 {alignment = 4 : i64} : vector<16xf32>, !llvm.ptr
      %219 = llvm.mul %6, %24 : i64
      %220 = llvm.icmp "slt" %8, %219 : i64
      llvm.cond_br %220, ^bb5(%8 : i64), ^bb12(%8 : i64)
    ^bb5(%221: i64):
      %222 = llvm.urem %221, %24 : i64
      %223 = llvm.add %61, %222 : i64
      %224 = llvm.mul %223, %18 : i64
      %225 = llvm.sub %24, %224 : i64
      %226 = llvm.call_intrinsic "llvm.smin.i64"(%225, %18) : (i64, i64) -> i64
      %227 = llvm.icmp "slt" %224, %24 : i64
      llvm.cond_br %227, ^bb6, ^bb11
    ^bb6:
      %228 = llvm.mul %221, %16 : i64
      %229 = llvm.getelementptr %3[%228] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %230 = llvm.udiv %221, %24 : i64
      %231 = llvm.udiv %226, %12 : i64
      %232 = llvm.mul %231, %12 : i64
      %233 = llvm.icmp "slt" %8, %232 : i64
      llvm.cond_br %233, ^bb7(%8 : i64), ^bb8(%8 : i64)
    ^bb7(%234: i64):
      %235 = llvm.mul %234, %24 : i64
      %236 = llvm.getelementptr %229[%235] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %237 = llvm.load %236 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %238 = llvm.add %224, %234 : i64
      %239 = llvm.mul %238, %19 : i64
      %240 = llvm.getelementptr %36[%239] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %241 = llvm.load %240 {alignment = 2 : i64} : !llvm.ptr -> vector<8xi16>
      %242 = llvm.zext %241 : vector<8xi16> to vector<8xi32>
      %243 = llvm.shl %242, %15 : vector<8xi32>
      %244 = llvm.bitcast %243 : vector<8xi32> to vector<8xf32>
      %245 = llvm.fadd %237, %244 : vector<8xf32>
      %246 = llvm.add %224, %234 : i64
      %247 = llvm.mul %230, %12 : i64
      %248 = llvm.getelementptr %39[%247] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %249 = llvm.mul %246, %19 : i64
      %250 = llvm.getelementptr %248[%249] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %251 = llvm.bitcast %245 : vector<8xf32> to vector<8xi32>
      %252 = llvm.add %251, %40 : vector<8xi32>
      %253 = llvm.ashr %251, %15 : vector<8xi32>
      %254 = llvm.and %253, %41 : vector<8xi32>
      %255 = llvm.add %252, %254 : vector<8xi32>
      %256 = llvm.and %255, %42 : vector<8xi32>
      %257 = kernel.instruction "fcmp oeq"(%245, %245) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %258 = kernel.instruction "select"(%257, %256, %43) : (vector<8xi1>, vector<8xi32>, vector<8xi32>) -> vector<8xi32>
      %259 = llvm.bitcast %258 : vector<8xi32> to vector<8xf32>
      %260 = llvm.bitcast %259 : vector<8xf32> to vector<8xi32>
      %261 = llvm.ashr %260, %15 : vector<8xi32>
      %262 = llvm.trunc %261 : vector<8xi32> to vector<8xi16>
      llvm.store %262, %250 {alignment = 2 : i64} : vector<8xi16>, !llvm.ptr
      %263 = llvm.add %234, %12 : i64
      %264 = llvm.icmp "slt" %263, %232 : i64
      llvm.cond_br %264, ^bb7(%263 : i64), ^bb8(%263 : i64)
    ^bb8(%265: i64):
      %266 = llvm.icmp "slt" %232, %226 : i64
      llvm.cond_br %266, ^bb9(%232 : i64), ^bb10(%232 : i64)
    ^bb9(%267: i64):
      %268 = llvm.sub %226, %267 : i64
      %269 = llvm.trunc %268 : i64 to i32
      %270 = llvm.insertelement %269, %44[%8 : i64] : vector<8xi32>
      %271 = llvm.shufflevector %270, %270 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xi32>
      %272 = llvm.icmp "slt" %9, %271 : vector<8xi32>
      %273 = llvm.mul %267, %24 : i64
      %274 = llvm.getelementptr %229[%273] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %275 = llvm.load %274 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %276 = llvm.add %224, %267 : i64
      %277 = llvm.mul %276, %19 : i64
      %278 = llvm.getelementptr %36[%277] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %279 = llvm.call_intrinsic "llvm.masked.load.v8i16.p0"(%278, %14, %272, %13) : (!llvm.ptr, i32, vector<8xi1>, vector<8xi16>) -> vector<8xi16>
      %280 = llvm.zext %279 : vector<8xi16> to vector<8xi32>
      %281 = llvm.shl %280, %15 : vector<8xi32>
      %282 = llvm.bitcast %281 : vector<8xi32> to vector<8xf32>
      %283 = llvm.fadd %275, %282 : vector<8xf32>
      %284 = llvm.add %224, %267 : i64
      %285 = llvm.mul %230, %12 : i64
      %286 = llvm.getelementptr %39[%285] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %287 = llvm.mul %284, %19 : i64
      %288 = llvm.getelementptr %286[%287] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %289 = llvm.bitcast %283 : vector<8xf32> to vector<8xi32>
      %290 = llvm.add %289, %40 : vector<8xi32>
      %291 = llvm.ashr %289, %15 : vector<8xi32>
      %292 = llvm.and %291, %41 : vector<8xi32>
      %293 = llvm.add %290, %292 : vector<8xi32>
      %294 = llvm.and %293, %42 : vector<8xi32>
      %295 = kernel.instruction "fcmp oeq"(%283, %283) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %296 = kernel.instruction "select"(%295, %294, %43) : (vector<8xi1>, vector<8xi32>, vector<8xi32>) -> vector<8xi32>
      %297 = llvm.bitcast %296 : vector<8xi32> to vector<8xf32>
      %298 = llvm.bitcast %297 : vector<8xf32> to vector<8xi32>
      %299 = llvm.ashr %298, %15 : vector<8xi32>
      %300 = llvm.trunc %299 : vector<8xi32> to vector<8xi16>
      llvm.call_intrinsic "llvm.masked.store.v8i16.p0"(%300, %288, %14, %272) : (vector<8xi16>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %301 = llvm.add %267, %12 : i64
      %302 = llvm.icmp "slt" %301, %226 : i64
      llvm.cond_br %302, ^bb9(%301 : i64), ^bb10(%301 : i64)
    ^bb10(%303: i64):
      llvm.br ^bb11
    ^bb11:
      %304 = llvm.add %221, %17 : i64
      %305 = llvm.icmp "slt" %304, %219 : i64
      llvm.cond_br %305, ^bb5(%304 : i64), ^bb12(%304 : i64)
    ^bb12(%306: i64):
      %307 = llvm.add %61, %17 : i64
      %308 = llvm.icmp "slt" %307, %2 : i64
      llvm.cond_br %308, ^bb4(%307 : i64), ^bb13(%307 : i64)
    ^bb13(%309: i64):
      llvm.return
    }
    llvm.func @share(%310: !llvm.ptr) {
      %311 = llvm.mlir.constant(1) : i64
      %312 = llvm.mlir.constant(32) : i64
      %313 = llvm.getelementptr %310[%312] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %314 = llvm.load %313 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %315 = llvm.mlir.constant(28672) : i64
      llvm.br ^bb1
    ^bb1:
      %316 = llvm.call @omp_get_thread_num() : () -> i32
      %317 = llvm.sext %316 : i32 to i64
      %318 = llvm.call @omp_get_num_threads() : () -> i32
      %319 = llvm.sext %318 : i32 to i64
      %320 = llvm.add %317, %311 : i64
      %321 = llvm.udiv %317, %319 : i64
      %322 = llvm.udiv %320, %319 : i64
      %323 = llvm.mul %317, %315 : i64
      %324 = llvm.getelementptr %314[%323] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call @work(%310, %321, %322, %324) : (!llvm.ptr, i64, i64, !llvm.ptr) -> ()
      llvm.return
    }
    llvm.func @work2(%325: !llvm.ptr, %326: i64, %327: i64, %328: !llvm.ptr) {
      %329 = llvm.mlir.constant(48) : i64
      %330 = llvm.getelementptr %325[%329] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %331 = llvm.load %330 {alignment = 8 : i64} : !llvm.ptr -> i64
      %332 = llvm.mlir.constant(256) : i64
      %333 = llvm.mlir.constant(0) : i64
      %334 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %335 = llvm.mlir.constant(dense<4> : vector<8xi32>) : vector<8xi32>
      %336 = llvm.load %325 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %337 = llvm.mlir.constant(8) : i64
      %338 = llvm.mlir.constant(dense<0> : vector<8xi16>) : vector<8xi16>
      %339 = llvm.mlir.constant(2 : i32) : i32
      %340 = llvm.mlir.constant(dense<16> : vector<8xi32>) : vector<8xi32>
      %341 = llvm.mlir.constant(64) : i64
      %342 = llvm.mlir.constant(1) : i64
      %343 = llvm.mlir.constant(2) : i64
      %344 = llvm.mlir.constant(3) : i64
      %345 = llvm.mlir.constant(16) : i64
      %346 = llvm.mlir.constant(dense<0.000000e+00> : vector<16xf32>) : vector<16xf32>
      %347 = llvm.getelementptr %325[%337] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %348 = llvm.load %347 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %349 = llvm.mlir.constant(4) : i64
      %350 = llvm.mlir.constant(3072) : i64
      %351 = llvm.mlir.constant(0 : i32) : i32
      %352 = llvm.mlir.constant(1 : i32) : i32
      %353 = llvm.mlir.constant(3136) : i64
      %354 = llvm.mlir.constant(dense<16> : vector<16xi32>) : vector<16xi32>
      %355 = llvm.mlir.constant(32) : i64
      %356 = llvm.mlir.constant(96) : i64
      %357 = llvm.mlir.constant(12) : i64
      %358 = llvm.mlir.constant(128) : i64
      %359 = llvm.mlir.constant(192) : i64
      %360 = llvm.getelementptr %325[%345] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %361 = llvm.load %360 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %362 = llvm.mlir.constant(24) : i64
      %363 = llvm.getelementptr %325[%362] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %364 = llvm.load %363 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %365 = llvm.mlir.constant(dense<32767> : vector<8xi32>) : vector<8xi32>
      %366 = llvm.mlir.constant(dense<1> : vector<8xi32>) : vector<8xi32>
      %367 = llvm.mlir.constant(dense<-65536> : vector<8xi32>) : vector<8xi32>
      %368 = llvm.mlir.constant(dense<2143289344> : vector<8xi32>) : vector<8xi32>
      %369 = llvm.mlir.constant(dense<0> : vector<8xi32>) : vector<8xi32>
      llvm.br ^bb1
    ^bb1:
      %370 = llvm.getelementptr %328[%332] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %371 = llvm.icmp "slt" %333, %331 : i64
      llvm.cond_br %371, ^bb2(%333 : i64), ^bb3(%333 : i64)
    ^bb2(%372: i64):
      %373 = llvm.icmp "slt" %334, %335 : vector<8xi32>
      %374 = llvm.mul %372, %337 : i64
      %375 = llvm.getelementptr %336[%374] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %376 = llvm.call_intrinsic "llvm.masked.load.v8i16.p0"(%375, %339, %373, %338) : (!llvm.ptr, i32, vector<8xi1>, vector<8xi16>) -> vector<8xi16>
      %377 = llvm.zext %376 : vector<8xi16> to vector<8xi32>
      %378 = llvm.shl %377, %340 : vector<8xi32>
      %379 = llvm.bitcast %378 : vector<8xi32> to vector<8xf32>
      %380 = llvm.mul %372, %341 : i64
      %381 = llvm.getelementptr %370[%380] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %379, %381 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %382 = llvm.add %372, %342 : i64
      %383 = llvm.icmp "slt" %382, %331 : i64
      llvm.cond_br %383, ^bb2(%382 : i64), ^bb3(%382 : i64)
    ^bb3(%384: i64):
      %385 = llvm.sub %331, %342 : i64
      %386 = llvm.call_intrinsic "llvm.smin.i64"(%385, %342) : (i64, i64) -> i64
      %387 = llvm.mul %386, %341 : i64
      %388 = llvm.getelementptr %370[%387] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %389 = llvm.sub %331, %342 : i64
      %390 = llvm.call_intrinsic "llvm.smin.i64"(%389, %343) : (i64, i64) -> i64
      %391 = llvm.mul %390, %341 : i64
      %392 = llvm.getelementptr %370[%391] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %393 = llvm.sub %331, %342 : i64
      %394 = llvm.call_intrinsic "llvm.smin.i64"(%393, %344) : (i64, i64) -> i64
      %395 = llvm.mul %394, %341 : i64
      %396 = llvm.getelementptr %370[%395] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %397 = llvm.icmp "slt" %326, %327 : i64
      llvm.cond_br %397, ^bb4(%326 : i64), ^bb11(%326 : i64)
    ^bb4(%398: i64):
      %399 = llvm.call_intrinsic "llvm.smin.i64"(%398, %333) : (i64, i64) -> i64
      %400 = llvm.mul %399, %345 : i64
      %401 = llvm.udiv %400, %345 : i64
      %402 = llvm.mul %401, %349 : i64
      %403 = llvm.mul %402, %345 : i64
      %404 = llvm.urem %400, %345 : i64
      %405 = llvm.add %403, %404 : i64
      %406 = llvm.mul %405, %343 : i64
      %407 = llvm.getelementptr %348[%406] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %408 = llvm.getelementptr %407[%350] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%408, %351, %339, %352) : (!llvm.ptr, i32, i32, i32) -> ()
      %409 = llvm.getelementptr %407[%353] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%409, %351, %339, %352) : (!llvm.ptr, i32, i32, i32) -> ()
      %410 = llvm.load %407 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %411 = llvm.zext %410 : vector<16xi16> to vector<16xi32>
      %412 = llvm.shl %411, %354 : vector<16xi32>
      %413 = llvm.bitcast %412 : vector<16xi32> to vector<16xf32>
      %414 = llvm.load %370 {alignment = 4 : i64} : !llvm.ptr -> f32
      %415 = llvm.insertelement %414, %346[%333 : i64] : vector<16xf32>
      %416 = llvm.shufflevector %415, %415 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %417 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%416, %413, %346) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %418 = llvm.load %388 {alignment = 4 : i64} : !llvm.ptr -> f32
      %419 = llvm.insertelement %418, %346[%333 : i64] : vector<16xf32>
      %420 = llvm.shufflevector %419, %419 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %421 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%420, %413, %346) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %422 = llvm.load %392 {alignment = 4 : i64} : !llvm.ptr -> f32
      %423 = llvm.insertelement %422, %346[%333 : i64] : vector<16xf32>
      %424 = llvm.shufflevector %423, %423 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %425 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%424, %413, %346) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %426 = llvm.load %396 {alignment = 4 : i64} : !llvm.ptr -> f32
      %427 = llvm.insertelement %426, %346[%333 : i64] : vector<16xf32>
      %428 = llvm.shufflevector %427, %427 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %429 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%428, %413, %346) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %430 = llvm.getelementptr %407[%355] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %431 = llvm.load %430 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %432 = llvm.zext %431 : vector<16xi16> to vector<16xi32>
      %433 = llvm.shl %432, %354 : vector<16xi32>
      %434 = llvm.bitcast %433 : vector<16xi32> to vector<16xf32>
      %435 = llvm.getelementptr %370[%349] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %436 = llvm.load %435 {alignment = 4 : i64} : !llvm.ptr -> f32
      %437 = llvm.insertelement %436, %346[%333 : i64] : vector<16xf32>
      %438 = llvm.shufflevector %437, %437 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %439 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%438, %434, %417) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %440 = llvm.getelementptr %388[%349] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %441 = llvm.load %440 {alignment = 4 : i64} : !llvm.ptr -> f32
      %442 = llvm.insertelement %441, %346[%333 : i64] : vector<16xf32>
      %443 = llvm.shufflevector %442, %442 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %444 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%443, %434, %421) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %445 = llvm.getelementptr %392[%349] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %446 = llvm.load %445 {alignment = 4 : i64} : !llvm.ptr -> f32
      %447 = llvm.insertelement %446, %346[%333 : i64] : vector<16xf32>
      %448 = llvm.shufflevector %447, %447 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %449 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%448, %434, %425) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %450 = llvm.getelementptr %396[%349] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %451 = llvm.load %450 {alignment = 4 : i64} : !llvm.ptr -> f32
      %452 = llvm.insertelement %451, %346[%333 : i64] : vector<16xf32>
      %453 = llvm.shufflevector %452, %452 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %454 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%453, %434, %429) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %455 = llvm.getelementptr %407[%341] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %456 = llvm.load %455 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %457 = llvm.zext %456 : vector<16xi16> to vector<16xi32>
      %458 = llvm.shl %457, %354 : vector<16xi32>
      %459 = llvm.bitcast %458 : vector<16xi32> to vector<16xf32>
      %460 = llvm.getelementptr %370[%337] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %461 = llvm.load %460 {alignment = 4 : i64} : !llvm.ptr -> f32
      %462 = llvm.insertelement %461, %346[%333 : i64] : vector<16xf32>
      %463 = llvm.shufflevector %462, %462 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %464 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%463, %459, %439) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %465 = llvm.getelementptr %388[%337] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %466 = llvm.load %465 {alignment = 4 : i64} : !llvm.ptr -> f32
      %467 = llvm.insertelement %466, %346[%333 : i64] : vector<16xf32>
      %468 = llvm.shufflevector %467, %467 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %469 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%468, %459, %444) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %470 = llvm.getelementptr %392[%337] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %471 = llvm.load %470 {alignment = 4 : i64} : !llvm.ptr -> f32
      %472 = llvm.insertelement %471, %346[%333 : i64] : vector<16xf32>
      %473 = llvm.shufflevector %472, %472 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %474 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%473, %459, %449) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %475 = llvm.getelementptr %396[%337] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %476 = llvm.load %475 {alignment = 4 : i64} : !llvm.ptr -> f32
      %477 = llvm.insertelement %476, %346[%333 : i64] : vector<16xf32>
      %478 = llvm.shufflevector %477, %477 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %479 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%478, %459, %454) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %480 = llvm.getelementptr %407[%356] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %481 = llvm.load %480 {alignment = 2 : i64} : !llvm.ptr -> vector<16xi16>
      %482 = llvm.zext %481 : vector<16xi16> to vector<16xi32>
      %483 = llvm.shl %482, %354 : vector<16xi32>
      %484 = llvm.bitcast %483 : vector<16xi32> to vector<16xf32>
      %485 = llvm.getelementptr %370[%357] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %486 = llvm.load %485 {alignment = 4 : i64} : !llvm.ptr -> f32
      %487 = llvm.insertelement %486, %346[%333 : i64] : vector<16xf32>
      %488 = llvm.shufflevector %487, %487 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %489 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%488, %484, %464) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %490 = llvm.getelementptr %388[%357] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %491 = llvm.load %490 {alignment = 4 : i64} : !llvm.ptr -> f32
      %492 = llvm.insertelement %491, %346[%333 : i64] : vector<16xf32>
      %493 = llvm.shufflevector %492, %492 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %494 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%493, %484, %469) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %495 = llvm.getelementptr %392[%357] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %496 = llvm.load %495 {alignment = 4 : i64} : !llvm.ptr -> f32
      %497 = llvm.insertelement %496, %346[%333 : i64] : vector<16xf32>
      %498 = llvm.shufflevector %497, %497 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %499 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%498, %484, %474) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      %500 = llvm.getelementptr %396[%357] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %501 = llvm.load %500 {alignment = 4 : i64} : !llvm.ptr -> f32
      %502 = llvm.insertelement %501, %346[%333 : i64] : vector<16xf32>
      %503 = llvm.shufflevector %502, %502 [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] : vector<16xf32>
      %504 = llvm.call_intrinsic "llvm.fmuladd.v16f32"(%503, %484, %479) : (vector<16xf32>, vector<16xf32>, vector<16xf32>) -> vector<16xf32>
      llvm.store %489, %328 {alignment = 4 : i64} : vector<16xf32>, !llvm.ptr
      %505 = llvm.getelementptr %328[%341] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %494, %505 {alignment = 4 : i64} : vector<16xf32>, !llvm.ptr
      %506 = llvm.getelementptr %328[%358] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %499, %506 {alignment = 4 : i64} : vector<16xf32>, !llvm.ptr
      %507 = llvm.getelementptr %328[%359] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %504, %507 {alignment = 4 : i64} : vector<16xf32>, !llvm.ptr
      %508 = llvm.icmp "slt" %333, %331 : i64
      llvm.cond_br %508, ^bb5(%333 : i64), ^bb10(%333 : i64)
    ^bb5(%509: i64):
      %510 = llvm.urem %509, %342 : i64
      %511 = llvm.add %398, %510 : i64
      %512 = llvm.mul %511, %345 : i64
      %513 = llvm.sub %349, %512 : i64
      %514 = llvm.call_intrinsic "llvm.smin.i64"(%513, %345) : (i64, i64) -> i64
      %515 = llvm.mul %509, %341 : i64
      %516 = llvm.getelementptr %328[%515] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %517 = llvm.udiv %514, %337 : i64
      %518 = llvm.mul %517, %337 : i64
      %519 = llvm.icmp "slt" %333, %518 : i64
      llvm.cond_br %519, ^bb6(%333 : i64), ^bb7(%333 : i64)
    ^bb6(%520: i64):
      %521 = llvm.mul %520, %349 : i64
      %522 = llvm.getelementptr %516[%521] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %523 = llvm.load %522 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %524 = llvm.add %512, %520 : i64
      %525 = llvm.mul %524, %343 : i64
      %526 = llvm.getelementptr %361[%525] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %527 = llvm.load %526 {alignment = 2 : i64} : !llvm.ptr -> vector<8xi16>
      %528 = llvm.zext %527 : vector<8xi16> to vector<8xi32>
      %529 = llvm.shl %528, %340 : vector<8xi32>
      %530 = llvm.bitcast %529 : vector<8xi32> to vector<8xf32>
      %531 = llvm.fadd %523, %530 : vector<8xf32>
      %532 = llvm.add %512, %520 : i64
      %533 = llvm.mul %509, %337 : i64
      %534 = llvm.getelementptr %364[%533] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %535 = llvm.mul %532, %343 : i64
      %536 = llvm.getelementptr %534[%535] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %537 = llvm.bitcast %531 : vector<8xf32> to vector<8xi32>
      %538 = llvm.add %537, %365 : vector<8xi32>
      %539 = llvm.ashr %537, %340 : vector<8xi32>
      %540 = llvm.and %539, %366 : vector<8xi32>
      %541 = llvm.add %538, %540 : vector<8xi32>
      %542 = llvm.and %541, %367 : vector<8xi32>
      %543 = kernel.instruction "fcmp oeq"(%531, %531) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %544 = kernel.instruction "select"(%543, %542, %368) : (vector<8xi1>, vector<8xi32>, vector<8xi32>) -> vector<8xi32>
      %545 = llvm.bitcast %544 : vector<8xi32> to vector<8xf32>
      %546 = llvm.bitcast %545 : vector<8xf32> to vector<8xi32>
      %547 = llvm.ashr %546, %340 : vector<8xi32>
      %548 = llvm.trunc %547 : vector<8xi32> to vector<8xi16>
      llvm.store %548, %536 {alignment = 2 : i64} : vector<8xi16>, !llvm.ptr
      %549 = llvm.add %520, %337 : i64
      %550 = llvm.icmp "slt" %549, %518 : i64
      llvm.cond_br %550, ^bb6(%549 : i64), ^bb7(%549 : i64)
    ^bb7(%551: i64):
      %552 = llvm.icmp "slt" %518, %514 : i64
      llvm.cond_br %552, ^bb8(%518 : i64), ^bb9(%518 : i64)
    ^bb8(%553: i64):
      %554 = llvm.sub %514, %553 : i64
      %555 = llvm.trunc %554 : i64 to i32
      %556 = llvm.insertelement %555, %369[%333 : i64] : vector<8xi32>
      %557 = llvm.shufflevector %556, %556 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xi32>
      %558 = llvm.icmp "slt" %334, %557 : vector<8xi32>
      %559 = llvm.mul %553, %349 : i64
      %560 = llvm.getelementptr %516[%559] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %561 = llvm.load %560 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %562 = llvm.add %512, %553 : i64
      %563 = llvm.mul %562, %343 : i64
      %564 = llvm.getelementptr %361[%563] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %565 = llvm.call_intrinsic "llvm.masked.load.v8i16.p0"(%564, %339, %558, %338) : (!llvm.ptr, i32, vector<8xi1>, vector<8xi16>) -> vector<8xi16>
      %566 = llvm.zext %565 : vector<8xi16> to vector<8xi32>
      %567 = llvm.shl %566, %340 : vector<8xi32>
      %568 = llvm.bitcast %567 : vector<8xi32> to vector<8xf32>
      %569 = llvm.fadd %561, %568 : vector<8xf32>
      %570 = llvm.add %512, %553 : i64
      %571 = llvm.mul %509, %337 : i64
      %572 = llvm.getelementptr %364[%571] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %573 = llvm.mul %570, %343 : i64
      %574 = llvm.getelementptr %572[%573] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %575 = llvm.bitcast %569 : vector<8xf32> to vector<8xi32>
      %576 = llvm.add %575, %365 : vector<8xi32>
      %577 = llvm.ashr %575, %340 : vector<8xi32>
      %578 = llvm.and %577, %366 : vector<8xi32>
      %579 = llvm.add %576, %578 : vector<8xi32>
      %580 = llvm.and %579, %367 : vector<8xi32>
      %581 = kernel.instruction "fcmp oeq"(%569, %569) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %582 = kernel.instruction "select"(%581, %580, %368) : (vector<8xi1>, vector<8xi32>, vector<8xi32>) -> vector<8xi32>
      %583 = llvm.bitcast %582 : vector<8xi32> to vector<8xf32>
      %584 = llvm.bitcast %583 : vector<8xf32> to vector<8xi32>
      %585 = llvm.ashr %584, %340 : vector<8xi32>
      %586 = llvm.trunc %585 : vector<8xi32> to vector<8xi16>
      llvm.call_intrinsic "llvm.masked.store.v8i16.p0"(%586, %574, %339, %558) : (vector<8xi16>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %587 = llvm.add %553, %337 : i64
      %588 = llvm.icmp "slt" %587, %514 : i64
      llvm.cond_br %588, ^bb8(%587 : i64), ^bb9(%587 : i64)
    ^bb9(%589: i64):
      %590 = llvm.add %509, %342 : i64
      %591 = llvm.icmp "slt" %590, %331 : i64
      llvm.cond_br %591, ^bb5(%590 : i64), ^bb10(%590 : i64)
    ^bb10(%592: i64):
      %593 = llvm.add %398, %342 : i64
      %594 = llvm.icmp "slt" %593, %327 : i64
      llvm.cond_br %594, ^bb4(%593 : i64), ^bb11(%593 : i64)
    ^bb11(%595: i64):
      llvm.return
    }
    llvm.func @share2(%596: !llvm.ptr) {
      %597 = llvm.mlir.constant(1) : i64
      %598 = llvm.mlir.constant(32) : i64
      %599 = llvm.getelementptr %596[%598] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %600 = llvm.load %599 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %601 = llvm.mlir.constant(28672) : i64
      llvm.br ^bb1
    ^bb1:
      %602 = llvm.call @omp_get_thread_num() : () -> i32
      %603 = llvm.sext %602 : i32 to i64
      %604 = llvm.call @omp_get_num_threads() : () -> i32
      %605 = llvm.sext %604 : i32 to i64
      %606 = llvm.add %603, %597 : i64
      %607 = llvm.udiv %603, %605 : i64
      %608 = llvm.udiv %606, %605 : i64
      %609 = llvm.mul %603, %601 : i64
      %610 = llvm.getelementptr %600[%609] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call @work2(%596, %607, %608, %610) : (!llvm.ptr, i64, i64, !llvm.ptr) -> ()
      llvm.return
    }
    llvm.func @work4(%611: !llvm.ptr, %612: i64, %613: i64, %614: !llvm.ptr) {
      %615 = llvm.mlir.constant(48) : i64
      %616 = llvm.getelementptr %611[%615] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %617 = llvm.load %616 {alignment = 8 : i64} : !llvm.ptr -> i64
      %618 = llvm.mlir.constant(255) : i64
      %619 = llvm.mlir.constant(256) : i64
      %620 = llvm.mlir.constant(1) : i64
      %621 = llvm.mlir.constant(8) : i64
      %622 = llvm.mlir.constant(8320) : i64
      %623 = llvm.mlir.constant(0) : i64
      %624 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %625 = llvm.mlir.constant(dense<4> : vector<8xi32>) : vector<8xi32>
      %626 = llvm.load %611 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %627 = llvm.mlir.constant(dense<0> : vector<8xi16>) : vector<8xi16>
      %628 = llvm.mlir.constant(2 : i32) : i32
      %629 = llvm.mlir.constant(dense<16> : vector<8xi32>) : vector<8xi32>
      %630 = llvm.mlir.constant(64) : i64
      %631 = llvm.mlir.constant(32) : i64
      %632 = llvm.mlir.constant(4) : i64
      %633 = llvm.mlir.constant(8192) : i64
      %634 = llvm.getelementptr %611[%621] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %635 = llvm.load %634 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %636 = llvm.mlir.constant(16) : i64
      %637 = llvm.mlir.constant(2) : i64
      %638 = llvm.mlir.constant(96) : i64
      %639 = llvm.mlir.constant(24) : i64
      %640 = llvm.getelementptr %611[%639] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %641 = llvm.load %640 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %642 = llvm.mlir.constant(0 : i32) : i32
      %643 = llvm.mlir.constant(1 : i32) : i32
      %644 = llvm.mlir.constant(3) : i64
      %645 = llvm.mlir.constant(5) : i64
      %646 = llvm.mlir.constant(6) : i64
      %647 = llvm.mlir.constant(7) : i64
      %648 = llvm.mlir.constant(dense<0.000000e+00> : vector<8xf32>) : vector<8xf32>
      %649 = llvm.mlir.constant(12) : i64
      %650 = llvm.mlir.constant(128) : i64
      %651 = llvm.mlir.constant(160) : i64
      %652 = llvm.mlir.constant(192) : i64
      %653 = llvm.mlir.constant(224) : i64
      %654 = llvm.getelementptr %611[%636] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %655 = llvm.load %654 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %656 = llvm.mlir.constant(dense<32767> : vector<8xi32>) : vector<8xi32>
      %657 = llvm.mlir.constant(dense<1> : vector<8xi32>) : vector<8xi32>
      %658 = llvm.mlir.constant(dense<-65536> : vector<8xi32>) : vector<8xi32>
      %659 = llvm.mlir.constant(dense<2143289344> : vector<8xi32>) : vector<8xi32>
      %660 = llvm.mlir.constant(dense<0> : vector<8xi32>) : vector<8xi32>
      llvm.br ^bb1
    ^bb1:
      %661 = llvm.add %617, %618 : i64
      %662 = llvm.udiv %661, %619 : i64
      %663 = llvm.call_intrinsic "llvm.smax.i64"(%662, %620) : (i64, i64) -> i64
      %664 = llvm.mul %663, %621 : i64
      %665 = llvm.sub %664, %620 : i64
      %666 = llvm.add %617, %665 : i64
      %667 = llvm.udiv %666, %664 : i64
      %668 = llvm.mul %667, %621 : i64
      %669 = llvm.icmp "slt" %612, %613 : i64
      llvm.cond_br %669, ^bb2(%612 : i64), ^bb23(%612 : i64)
    ^bb2(%670: i64):
      %671 = llvm.urem %670, %667 : i64
      %672 = llvm.sub %613, %670 : i64
      %673 = llvm.sub %667, %671 : i64
      %674 = llvm.call_intrinsic "llvm.smin.i64"(%672, %673) : (i64, i64) -> i64
      %675 = llvm.udiv %670, %667 : i64
      %676 = llvm.mul %675, %668 : i64
      %677 = llvm.getelementptr %614[%622] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %678 = llvm.sub %617, %676 : i64
      %679 = llvm.call_intrinsic "llvm.smin.i64"(%668, %678) : (i64, i64) -> i64
      %680 = llvm.icmp "slt" %623, %679 : i64
      llvm.cond_br %680, ^bb3(%623 : i64), ^bb4(%623 : i64)
    ^bb3(%681: i64):
      %682 = llvm.icmp "slt" %624, %625 : vector<8xi32>
      %683 = llvm.add %676, %681 : i64
      %684 = llvm.mul %683, %621 : i64
      %685 = llvm.getelementptr %626[%684] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %686 = llvm.call_intrinsic "llvm.masked.load.v8i16.p0"(%685, %628, %682, %627) : (!llvm.ptr, i32, vector<8xi1>, vector<8xi16>) -> vector<8xi16>
      %687 = llvm.zext %686 : vector<8xi16> to vector<8xi32>
      %688 = llvm.shl %687, %629 : vector<8xi32>
      %689 = llvm.bitcast %688 : vector<8xi32> to vector<8xf32>
      %690 = llvm.mul %681, %630 : i64
      %691 = llvm.getelementptr %677[%690] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %689, %691 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %692 = llvm.add %681, %620 : i64
      %693 = llvm.icmp "slt" %692, %679 : i64
      llvm.cond_br %693, ^bb3(%692 : i64), ^bb4(%692 : i64)
    ^bb4(%694: i64):
      %695 = llvm.add %671, %674 : i64
      %696 = llvm.icmp "slt" %671, %695 : i64
      llvm.cond_br %696, ^bb5(%671 : i64), ^bb22(%671 : i64)
    ^bb5(%697: i64):
      %698 = llvm.urem %697, %667 : i64
      %699 = llvm.sub %695, %697 : i64
      %700 = llvm.sub %667, %698 : i64
      %701 = llvm.call_intrinsic "llvm.smin.i64"(%699, %700) : (i64, i64) -> i64
      %702 = llvm.udiv %697, %667 : i64
      %703 = llvm.mul %698, %621 : i64
      %704 = llvm.add %676, %703 : i64
      %705 = llvm.add %702, %620 : i64
      %706 = llvm.urem %702, %620 : i64
      %707 = llvm.mul %706, %621 : i64
      %708 = llvm.urem %705, %620 : i64
      %709 = llvm.mul %708, %621 : i64
      %710 = llvm.sub %667, %620 : i64
      %711 = llvm.add %710, %631 : i64
      %712 = llvm.udiv %711, %667 : i64
      %713 = llvm.mul %701, %621 : i64
      %714 = llvm.sub %617, %704 : i64
      %715 = llvm.call_intrinsic "llvm.smin.i64"(%713, %714) : (i64, i64) -> i64
      %716 = llvm.sub %632, %707 : i64
      %717 = llvm.call_intrinsic "llvm.smin.i64"(%716, %621) : (i64, i64) -> i64
      %718 = llvm.getelementptr %614[%633] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %719 = llvm.udiv %707, %636 : i64
      %720 = llvm.mul %719, %632 : i64
      %721 = llvm.mul %720, %636 : i64
      %722 = llvm.urem %707, %636 : i64
      %723 = llvm.add %721, %722 : i64
      %724 = llvm.mul %723, %637 : i64
      %725 = llvm.getelementptr %635[%724] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %726 = llvm.load %725 {alignment = 2 : i64} : !llvm.ptr -> vector<8xi16>
      %727 = llvm.zext %726 : vector<8xi16> to vector<8xi32>
      %728 = llvm.shl %727, %629 : vector<8xi32>
      %729 = llvm.bitcast %728 : vector<8xi32> to vector<8xf32>
      llvm.store %729, %718 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %730 = llvm.getelementptr %725[%631] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %731 = llvm.load %730 {alignment = 2 : i64} : !llvm.ptr -> vector<8xi16>
      %732 = llvm.zext %731 : vector<8xi16> to vector<8xi32>
      %733 = llvm.shl %732, %629 : vector<8xi32>
      %734 = llvm.bitcast %733 : vector<8xi32> to vector<8xf32>
      %735 = llvm.getelementptr %718[%631] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %734, %735 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %736 = llvm.getelementptr %725[%630] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %737 = llvm.load %736 {alignment = 2 : i64} : !llvm.ptr -> vector<8xi16>
      %738 = llvm.zext %737 : vector<8xi16> to vector<8xi32>
      %739 = llvm.shl %738, %629 : vector<8xi32>
      %740 = llvm.bitcast %739 : vector<8xi32> to vector<8xf32>
      %741 = llvm.getelementptr %718[%630] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %740, %741 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %742 = llvm.getelementptr %725[%638] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %743 = llvm.load %742 {alignment = 2 : i64} : !llvm.ptr -> vector<8xi16>
      %744 = llvm.zext %743 : vector<8xi16> to vector<8xi32>
      %745 = llvm.shl %744, %629 : vector<8xi32>
      %746 = llvm.bitcast %745 : vector<8xi32> to vector<8xf32>
      %747 = llvm.getelementptr %718[%638] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %746, %747 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %748 = llvm.udiv %709, %636 : i64
      %749 = llvm.mul %748, %632 : i64
      %750 = llvm.mul %749, %636 : i64
      %751 = llvm.urem %709, %636 : i64
      %752 = llvm.add %750, %751 : i64
      %753 = llvm.mul %752, %637 : i64
      %754 = llvm.getelementptr %635[%753] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %755 = llvm.icmp "slt" %623, %715 : i64
      llvm.cond_br %755, ^bb6(%623 : i64), ^bb21(%623 : i64)
    ^bb6(%756: i64):
      %757 = llvm.sub %715, %756 : i64
      %758 = llvm.call_intrinsic "llvm.smin.i64"(%757, %621) : (i64, i64) -> i64
      %759 = llvm.icmp "slt" %623, %758 : i64
      llvm.cond_br %759, ^bb7(%623 : i64), ^bb8(%623 : i64)
    ^bb7(%760: i64):
      %761 = llvm.add %704, %756 : i64
      %762 = llvm.add %761, %760 : i64
      %763 = llvm.mul %762, %621 : i64
      %764 = llvm.getelementptr %641[%763] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %765 = llvm.mul %707, %637 : i64
      %766 = llvm.getelementptr %764[%765] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%766, %642, %628, %643) : (!llvm.ptr, i32, i32, i32) -> ()
      %767 = llvm.add %760, %620 : i64
      %768 = llvm.icmp "slt" %767, %758 : i64
      llvm.cond_br %768, ^bb7(%767 : i64), ^bb8(%767 : i64)
    ^bb8(%769: i64):
      %770 = llvm.icmp "sge" %758, %621 : i64
      llvm.cond_br %770, ^bb9, ^bb10
    ^bb9:
      %771 = llvm.add %756, %620 : i64
      %772 = llvm.add %756, %637 : i64
      %773 = llvm.add %756, %644 : i64
      %774 = llvm.add %756, %632 : i64
      %775 = llvm.add %756, %645 : i64
      %776 = llvm.add %756, %646 : i64
      %777 = llvm.add %756, %647 : i64
      %778 = llvm.add %704, %756 : i64
      %779 = llvm.sub %778, %676 : i64
      %780 = llvm.mul %779, %630 : i64
      %781 = llvm.getelementptr %677[%780] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %782 = llvm.add %704, %771 : i64
      %783 = llvm.sub %782, %676 : i64
      %784 = llvm.mul %783, %630 : i64
      %785 = llvm.getelementptr %677[%784] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %786 = llvm.add %704, %772 : i64
      %787 = llvm.sub %786, %676 : i64
      %788 = llvm.mul %787, %630 : i64
      %789 = llvm.getelementptr %677[%788] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %790 = llvm.add %704, %773 : i64
      %791 = llvm.sub %790, %676 : i64
      %792 = llvm.mul %791, %630 : i64
      %793 = llvm.getelementptr %677[%792] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %794 = llvm.add %704, %774 : i64
      %795 = llvm.sub %794, %676 : i64
      %796 = llvm.mul %795, %630 : i64
      %797 = llvm.getelementptr %677[%796] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %798 = llvm.add %704, %775 : i64
      %799 = llvm.sub %798, %676 : i64
      %800 = llvm.mul %799, %630 : i64
      %801 = llvm.getelementptr %677[%800] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %802 = llvm.add %704, %776 : i64
      %803 = llvm.sub %802, %676 : i64
      %804 = llvm.mul %803, %630 : i64
      %805 = llvm.getelementptr %677[%804] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %806 = llvm.add %704, %777 : i64
      %807 = llvm.sub %806, %676 : i64
      %808 = llvm.mul %807, %630 : i64
      %809 = llvm.getelementptr %677[%808] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %810 = llvm.udiv %756, %621 : i64
      %811 = llvm.mul %712, %632 : i64
      %812 = llvm.mul %810, %811 : i64
      %813 = llvm.getelementptr %754[%812] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%813, %642, %628, %643) : (!llvm.ptr, i32, i32, i32) -> ()
      %814 = llvm.load %718 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %815 = llvm.load %781 {alignment = 4 : i64} : !llvm.ptr -> f32
      %816 = llvm.insertelement %815, %648[%623 : i64] : vector<8xf32>
      %817 = llvm.shufflevector %816, %816 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %818 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%817, %814, %648) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %819 = llvm.load %785 {alignment = 4 : i64} : !llvm.ptr -> f32
      %820 = llvm.insertelement %819, %648[%623 : i64] : vector<8xf32>
      %821 = llvm.shufflevector %820, %820 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %822 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%821, %814, %648) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %823 = llvm.load %789 {alignment = 4 : i64} : !llvm.ptr -> f32
      %824 = llvm.insertelement %823, %648[%623 : i64] : vector<8xf32>
      %825 = llvm.shufflevector %824, %824 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %826 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%825, %814, %648) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %827 = llvm.load %793 {alignment = 4 : i64} : !llvm.ptr -> f32
      %828 = llvm.insertelement %827, %648[%623 : i64] : vector<8xf32>
      %829 = llvm.shufflevector %828, %828 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %830 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%829, %814, %648) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %831 = llvm.load %797 {alignment = 4 : i64} : !llvm.ptr -> f32
      %832 = llvm.insertelement %831, %648[%623 : i64] : vector<8xf32>
      %833 = llvm.shufflevector %832, %832 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %834 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%833, %814, %648) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %835 = llvm.load %801 {alignment = 4 : i64} : !llvm.ptr -> f32
      %836 = llvm.insertelement %835, %648[%623 : i64] : vector<8xf32>
      %837 = llvm.shufflevector %836, %836 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %838 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%837, %814, %648) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %839 = llvm.load %805 {alignment = 4 : i64} : !llvm.ptr -> f32
      %840 = llvm.insertelement %839, %648[%623 : i64] : vector<8xf32>
      %841 = llvm.shufflevector %840, %840 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %842 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%841, %814, %648) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %843 = llvm.load %809 {alignment = 4 : i64} : !llvm.ptr -> f32
      %844 = llvm.insertelement %843, %648[%623 : i64] : vector<8xf32>
      %845 = llvm.shufflevector %844, %844 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %846 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%845, %814, %648) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %847 = llvm.getelementptr %718[%631] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %848 = llvm.load %847 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %849 = llvm.getelementptr %781[%632] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %850 = llvm.load %849 {alignment = 4 : i64} : !llvm.ptr -> f32
      %851 = llvm.insertelement %850, %648[%623 : i64] : vector<8xf32>
      %852 = llvm.shufflevector %851, %851 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %853 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%852, %848, %818) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %854 = llvm.getelementptr %785[%632] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %855 = llvm.load %854 {alignment = 4 : i64} : !llvm.ptr -> f32
      %856 = llvm.insertelement %855, %648[%623 : i64] : vector<8xf32>
      %857 = llvm.shufflevector %856, %856 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %858 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%857, %848, %822) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %859 = llvm.getelementptr %789[%632] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %860 = llvm.load %859 {alignment = 4 : i64} : !llvm.ptr -> f32
      %861 = llvm.insertelement %860, %648[%623 : i64] : vector<8xf32>
      %862 = llvm.shufflevector %861, %861 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %863 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%862, %848, %826) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %864 = llvm.getelementptr %793[%632] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %865 = llvm.load %864 {alignment = 4 : i64} : !llvm.ptr -> f32
      %866 = llvm.insertelement %865, %648[%623 : i64] : vector<8xf32>
      %867 = llvm.shufflevector %866, %866 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %868 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%867, %848, %830) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %869 = llvm.getelementptr %797[%632] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %870 = llvm.load %869 {alignment = 4 : i64} : !llvm.ptr -> f32
      %871 = llvm.insertelement %870, %648[%623 : i64] : vector<8xf32>
      %872 = llvm.shufflevector %871, %871 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %873 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%872, %848, %834) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %874 = llvm.getelementptr %801[%632] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %875 = llvm.load %874 {alignment = 4 : i64} : !llvm.ptr -> f32
      %876 = llvm.insertelement %875, %648[%623 : i64] : vector<8xf32>
      %877 = llvm.shufflevector %876, %876 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %878 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%877, %848, %838) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %879 = llvm.getelementptr %805[%632] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %880 = llvm.load %879 {alignment = 4 : i64} : !llvm.ptr -> f32
      %881 = llvm.insertelement %880, %648[%623 : i64] : vector<8xf32>
      %882 = llvm.shufflevector %881, %881 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %883 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%882, %848, %842) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %884 = llvm.getelementptr %809[%632] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %885 = llvm.load %884 {alignment = 4 : i64} : !llvm.ptr -> f32
      %886 = llvm.insertelement %885, %648[%623 : i64] : vector<8xf32>
      %887 = llvm.shufflevector %886, %886 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %888 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%887, %848, %846) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %889 = llvm.getelementptr %718[%630] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %890 = llvm.load %889 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %891 = llvm.getelementptr %781[%621] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %892 = llvm.load %891 {alignment = 4 : i64} : !llvm.ptr -> f32
      %893 = llvm.insertelement %892, %648[%623 : i64] : vector<8xf32>
      %894 = llvm.shufflevector %893, %893 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %895 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%894, %890, %853) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %896 = llvm.getelementptr %785[%621] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %897 = llvm.load %896 {alignment = 4 : i64} : !llvm.ptr -> f32
      %898 = llvm.insertelement %897, %648[%623 : i64] : vector<8xf32>
      %899 = llvm.shufflevector %898, %898 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %900 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%899, %890, %858) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %901 = llvm.getelementptr %789[%621] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %902 = llvm.load %901 {alignment = 4 : i64} : !llvm.ptr -> f32
      %903 = llvm.insertelement %902, %648[%623 : i64] : vector<8xf32>
      %904 = llvm.shufflevector %903, %903 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %905 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%904, %890, %863) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %906 = llvm.getelementptr %793[%621] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %907 = llvm.load %906 {alignment = 4 : i64} : !llvm.ptr -> f32
      %908 = llvm.insertelement %907, %648[%623 : i64] : vector<8xf32>
      %909 = llvm.shufflevector %908, %908 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %910 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%909, %890, %868) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %911 = llvm.getelementptr %797[%621] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %912 = llvm.load %911 {alignment = 4 : i64} : !llvm.ptr -> f32
      %913 = llvm.insertelement %912, %648[%623 : i64] : vector<8xf32>
      %914 = llvm.shufflevector %913, %913 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %915 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%914, %890, %873) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %916 = llvm.getelementptr %801[%621] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %917 = llvm.load %916 {alignment = 4 : i64} : !llvm.ptr -> f32
      %918 = llvm.insertelement %917, %648[%623 : i64] : vector<8xf32>
      %919 = llvm.shufflevector %918, %918 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %920 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%919, %890, %878) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %921 = llvm.getelementptr %805[%621] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %922 = llvm.load %921 {alignment = 4 : i64} : !llvm.ptr -> f32
      %923 = llvm.insertelement %922, %648[%623 : i64] : vector<8xf32>
      %924 = llvm.shufflevector %923, %923 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %925 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%924, %890, %883) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %926 = llvm.getelementptr %809[%621] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %927 = llvm.load %926 {alignment = 4 : i64} : !llvm.ptr -> f32
      %928 = llvm.insertelement %927, %648[%623 : i64] : vector<8xf32>
      %929 = llvm.shufflevector %928, %928 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %930 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%929, %890, %888) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %931 = llvm.getelementptr %718[%638] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %932 = llvm.load %931 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %933 = llvm.getelementptr %781[%649] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %934 = llvm.load %933 {alignment = 4 : i64} : !llvm.ptr -> f32
      %935 = llvm.insertelement %934, %648[%623 : i64] : vector<8xf32>
      %936 = llvm.shufflevector %935, %935 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %937 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%936, %932, %895) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %938 = llvm.getelementptr %785[%649] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %939 = llvm.load %938 {alignment = 4 : i64} : !llvm.ptr -> f32
      %940 = llvm.insertelement %939, %648[%623 : i64] : vector<8xf32>
      %941 = llvm.shufflevector %940, %940 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %942 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%941, %932, %900) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %943 = llvm.getelementptr %789[%649] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %944 = llvm.load %943 {alignment = 4 : i64} : !llvm.ptr -> f32
      %945 = llvm.insertelement %944, %648[%623 : i64] : vector<8xf32>
      %946 = llvm.shufflevector %945, %945 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %947 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%946, %932, %905) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %948 = llvm.getelementptr %793[%649] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %949 = llvm.load %948 {alignment = 4 : i64} : !llvm.ptr -> f32
      %950 = llvm.insertelement %949, %648[%623 : i64] : vector<8xf32>
      %951 = llvm.shufflevector %950, %950 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %952 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%951, %932, %910) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %953 = llvm.getelementptr %797[%649] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %954 = llvm.load %953 {alignment = 4 : i64} : !llvm.ptr -> f32
      %955 = llvm.insertelement %954, %648[%623 : i64] : vector<8xf32>
      %956 = llvm.shufflevector %955, %955 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %957 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%956, %932, %915) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %958 = llvm.getelementptr %801[%649] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %959 = llvm.load %958 {alignment = 4 : i64} : !llvm.ptr -> f32
      %960 = llvm.insertelement %959, %648[%623 : i64] : vector<8xf32>
      %961 = llvm.shufflevector %960, %960 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %962 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%961, %932, %920) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %963 = llvm.getelementptr %805[%649] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %964 = llvm.load %963 {alignment = 4 : i64} : !llvm.ptr -> f32
      %965 = llvm.insertelement %964, %648[%623 : i64] : vector<8xf32>
      %966 = llvm.shufflevector %965, %965 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %967 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%966, %932, %925) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %968 = llvm.getelementptr %809[%649] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %969 = llvm.load %968 {alignment = 4 : i64} : !llvm.ptr -> f32
      %970 = llvm.insertelement %969, %648[%623 : i64] : vector<8xf32>
      %971 = llvm.shufflevector %970, %970 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %972 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%971, %932, %930) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      llvm.store %937, %614 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %973 = llvm.getelementptr %614[%631] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %942, %973 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %974 = llvm.getelementptr %614[%630] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %947, %974 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %975 = llvm.getelementptr %614[%638] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %952, %975 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %976 = llvm.getelementptr %614[%650] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %957, %976 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %977 = llvm.getelementptr %614[%651] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %962, %977 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %978 = llvm.getelementptr %614[%652] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %967, %978 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %979 = llvm.getelementptr %614[%653] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %972, %979 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      llvm.br ^bb10
    ^bb10:
      %980 = llvm.icmp "slt" %758, %621 : i64
      llvm.cond_br %980, ^bb11, ^bb14
    ^bb11:
      %981 = llvm.icmp "slt" %623, %758 : i64
      llvm.cond_br %981, ^bb12(%623 : i64), ^bb13(%623 : i64)
    ^bb12(%982: i64):
      %983 = llvm.sub %758, %620 : i64
      %984 = llvm.call_intrinsic "llvm.smin.i64"(%982, %983) : (i64, i64) -> i64
      %985 = llvm.add %756, %984 : i64
      %986 = llvm.add %982, %620 : i64
      %987 = llvm.sub %758, %620 : i64
      %988 = llvm.call_intrinsic "llvm.smin.i64"(%986, %987) : (i64, i64) -> i64
      %989 = llvm.add %756, %988 : i64
      %990 = llvm.add %982, %637 : i64
      %991 = llvm.sub %758, %620 : i64
      %992 = llvm.call_intrinsic "llvm.smin.i64"(%990, %991) : (i64, i64) -> i64
      %993 = llvm.add %756, %992 : i64
      %994 = llvm.add %982, %644 : i64
      %995 = llvm.sub %758, %620 : i64
      %996 = llvm.call_intrinsic "llvm.smin.i64"(%994, %995) : (i64, i64) -> i64
      %997 = llvm.add %756, %996 : i64
      %998 = llvm.mul %982, %631 : i64
      %999 = llvm.getelementptr %614[%998] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1000 = llvm.add %704, %985 : i64
      %1001 = llvm.sub %1000, %676 : i64
      %1002 = llvm.mul %1001, %630 : i64
      %1003 = llvm.getelementptr %677[%1002] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1004 = llvm.add %704, %989 : i64
      %1005 = llvm.sub %1004, %676 : i64
      %1006 = llvm.mul %1005, %630 : i64
      %1007 = llvm.getelementptr %677[%1006] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1008 = llvm.add %704, %993 : i64
      %1009 = llvm.sub %1008, %676 : i64
      %1010 = llvm.mul %1009, %630 : i64
      %1011 = llvm.getelementptr %677[%1010] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1012 = llvm.add %704, %997 : i64
      %1013 = llvm.sub %1012, %676 : i64
      %1014 = llvm.mul %1013, %630 : i64
      %1015 = llvm.getelementptr %677[%1014] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1016 = llvm.udiv %985, %621 : i64
      %1017 = llvm.mul %712, %632 : i64
      %1018 = llvm.mul %1016, %1017 : i64
      %1019 = llvm.urem %985, %621 : i64
      %1020 = llvm.udiv %1019, %632 : i64
      %1021 = llvm.mul %1020, %630 : i64
      %1022 = llvm.add %1018, %1021 : i64
      %1023 = llvm.getelementptr %754[%1022] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call_intrinsic "llvm.prefetch.p0"(%1023, %642, %628, %643) : (!llvm.ptr, i32, i32, i32) -> ()
      %1024 = llvm.load %718 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %1025 = llvm.load %1003 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1026 = llvm.insertelement %1025, %648[%623 : i64] : vector<8xf32>
      %1027 = llvm.shufflevector %1026, %1026 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1028 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1027, %1024, %648) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1029 = llvm.load %1007 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1030 = llvm.insertelement %1029, %648[%623 : i64] : vector<8xf32>
      %1031 = llvm.shufflevector %1030, %1030 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1032 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1031, %1024, %648) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1033 = llvm.load %1011 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1034 = llvm.insertelement %1033, %648[%623 : i64] : vector<8xf32>
      %1035 = llvm.shufflevector %1034, %1034 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1036 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1035, %1024, %648) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1037 = llvm.load %1015 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1038 = llvm.insertelement %1037, %648[%623 : i64] : vector<8xf32>
      %1039 = llvm.shufflevector %1038, %1038 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1040 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1039, %1024, %648) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1041 = llvm.getelementptr %718[%631] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1042 = llvm.load %1041 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %1043 = llvm.getelementptr %1003[%632] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1044 = llvm.load %1043 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1045 = llvm.insertelement %1044, %648[%623 : i64] : vector<8xf32>
      %1046 = llvm.shufflevector %1045, %1045 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1047 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1046, %1042, %1028) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1048 = llvm.getelementptr %1007[%632] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1049 = llvm.load %1048 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1050 = llvm.insertelement %1049, %648[%623 : i64] : vector<8xf32>
      %1051 = llvm.shufflevector %1050, %1050 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1052 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1051, %1042, %1032) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1053 = llvm.getelementptr %1011[%632] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1054 = llvm.load %1053 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1055 = llvm.insertelement %1054, %648[%623 : i64] : vector<8xf32>
      %1056 = llvm.shufflevector %1055, %1055 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1057 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1056, %1042, %1036) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1058 = llvm.getelementptr %1015[%632] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1059 = llvm.load %1058 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1060 = llvm.insertelement %1059, %648[%623 : i64] : vector<8xf32>
      %1061 = llvm.shufflevector %1060, %1060 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1062 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1061, %1042, %1040) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1063 = llvm.getelementptr %718[%630] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1064 = llvm.load %1063 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %1065 = llvm.getelementptr %1003[%621] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1066 = llvm.load %1065 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1067 = llvm.insertelement %1066, %648[%623 : i64] : vector<8xf32>
      %1068 = llvm.shufflevector %1067, %1067 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1069 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1068, %1064, %1047) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1070 = llvm.getelementptr %1007[%621] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1071 = llvm.load %1070 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1072 = llvm.insertelement %1071, %648[%623 : i64] : vector<8xf32>
      %1073 = llvm.shufflevector %1072, %1072 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1074 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1073, %1064, %1052) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1075 = llvm.getelementptr %1011[%621] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1076 = llvm.load %1075 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1077 = llvm.insertelement %1076, %648[%623 : i64] : vector<8xf32>
      %1078 = llvm.shufflevector %1077, %1077 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1079 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1078, %1064, %1057) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1080 = llvm.getelementptr %1015[%621] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1081 = llvm.load %1080 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1082 = llvm.insertelement %1081, %648[%623 : i64] : vector<8xf32>
      %1083 = llvm.shufflevector %1082, %1082 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1084 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1083, %1064, %1062) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1085 = llvm.getelementptr %718[%638] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1086 = llvm.load %1085 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %1087 = llvm.getelementptr %1003[%649] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1088 = llvm.load %1087 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1089 = llvm.insertelement %1088, %648[%623 : i64] : vector<8xf32>
      %1090 = llvm.shufflevector %1089, %1089 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1091 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1090, %1086, %1069) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1092 = llvm.getelementptr %1007[%649] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1093 = llvm.load %1092 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1094 = llvm.insertelement %1093, %648[%623 : i64] : vector<8xf32>
      %1095 = llvm.shufflevector %1094, %1094 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1096 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1095, %1086, %1074) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1097 = llvm.getelementptr %1011[%649] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1098 = llvm.load %1097 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1099 = llvm.insertelement %1098, %648[%623 : i64] : vector<8xf32>
      %1100 = llvm.shufflevector %1099, %1099 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1101 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1100, %1086, %1079) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %1102 = llvm.getelementptr %1015[%649] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1103 = llvm.load %1102 {alignment = 4 : i64} : !llvm.ptr -> f32
      %1104 = llvm.insertelement %1103, %648[%623 : i64] : vector<8xf32>
      %1105 = llvm.shufflevector %1104, %1104 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xf32>
      %1106 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%1105, %1086, %1084) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      llvm.store %1091, %999 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %1107 = llvm.getelementptr %999[%631] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %1096, %1107 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %1108 = llvm.getelementptr %999[%630] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %1101, %1108 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %1109 = llvm.getelementptr %999[%638] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %1106, %1109 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %1110 = llvm.add %982, %632 : i64
      %1111 = llvm.icmp "slt" %1110, %758 : i64
      llvm.cond_br %1111, ^bb12(%1110 : i64), ^bb13(%1110 : i64)
    ^bb13(%1112: i64):
      llvm.br ^bb14
    ^bb14:
      %1113 = llvm.icmp "slt" %623, %758 : i64
      llvm.cond_br %1113, ^bb15(%623 : i64), ^bb20(%623 : i64)
    ^bb15(%1114: i64):
      %1115 = llvm.mul %1114, %631 : i64
      %1116 = llvm.getelementptr %614[%1115] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1117 = llvm.add %704, %756 : i64
      %1118 = llvm.add %1117, %1114 : i64
      %1119 = llvm.udiv %717, %621 : i64
      %1120 = llvm.mul %1119, %621 : i64
      %1121 = llvm.icmp "slt" %623, %1120 : i64
      llvm.cond_br %1121, ^bb16(%623 : i64), ^bb17(%623 : i64)
    ^bb16(%1122: i64):
      %1123 = llvm.mul %1122, %632 : i64
      %1124 = llvm.getelementptr %1116[%1123] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1125 = llvm.load %1124 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %1126 = llvm.add %707, %1122 : i64
      %1127 = llvm.mul %1126, %637 : i64
      %1128 = llvm.getelementptr %655[%1127] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1129 = llvm.load %1128 {alignment = 2 : i64} : !llvm.ptr -> vector<8xi16>
      %1130 = llvm.zext %1129 : vector<8xi16> to vector<8xi32>
      %1131 = llvm.shl %1130, %629 : vector<8xi32>
      %1132 = llvm.bitcast %1131 : vector<8xi32> to vector<8xf32>
      %1133 = llvm.fadd %1125, %1132 : vector<8xf32>
      %1134 = llvm.add %707, %1122 : i64
      %1135 = llvm.mul %1118, %621 : i64
      %1136 = llvm.getelementptr %641[%1135] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1137 = llvm.mul %1134, %637 : i64
      %1138 = llvm.getelementptr %1136[%1137] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1139 = llvm.bitcast %1133 : vector<8xf32> to vector<8xi32>
      %1140 = llvm.add %1139, %656 : vector<8xi32>
      %1141 = llvm.ashr %1139, %629 : vector<8xi32>
      %1142 = llvm.and %1141, %657 : vector<8xi32>
      %1143 = llvm.add %1140, %1142 : vector<8xi32>
      %1144 = llvm.and %1143, %658 : vector<8xi32>
      %1145 = kernel.instruction "fcmp oeq"(%1133, %1133) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %1146 = kernel.instruction "select"(%1145, %1144, %659) : (vector<8xi1>, vector<8xi32>, vector<8xi32>) -> vector<8xi32>
      %1147 = llvm.bitcast %1146 : vector<8xi32> to vector<8xf32>
      %1148 = llvm.bitcast %1147 : vector<8xf32> to vector<8xi32>
      %1149 = llvm.ashr %1148, %629 : vector<8xi32>
      %1150 = llvm.trunc %1149 : vector<8xi32> to vector<8xi16>
      llvm.store %1150, %1138 {alignment = 2 : i64} : vector<8xi16>, !llvm.ptr
      %1151 = llvm.add %1122, %621 : i64
      %1152 = llvm.icmp "slt" %1151, %1120 : i64
      llvm.cond_br %1152, ^bb16(%1151 : i64), ^bb17(%1151 : i64)
    ^bb17(%1153: i64):
      %1154 = llvm.icmp "slt" %1120, %717 : i64
      llvm.cond_br %1154, ^bb18(%1120 : i64), ^bb19(%1120 : i64)
    ^bb18(%1155: i64):
      %1156 = llvm.sub %717, %1155 : i64
      %1157 = llvm.trunc %1156 : i64 to i32
      %1158 = llvm.insertelement %1157, %660[%623 : i64] : vector<8xi32>
      %1159 = llvm.shufflevector %1158, %1158 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xi32>
      %1160 = llvm.icmp "slt" %624, %1159 : vector<8xi32>
      %1161 = llvm.mul %1155, %632 : i64
      %1162 = llvm.getelementptr %1116[%1161] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1163 = llvm.load %1162 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %1164 = llvm.add %707, %1155 : i64
      %1165 = llvm.mul %1164, %637 : i64
      %1166 = llvm.getelementptr %655[%1165] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1167 = llvm.call_intrinsic "llvm.masked.load.v8i16.p0"(%1166, %628, %1160, %627) : (!llvm.ptr, i32, vector<8xi1>, vector<8xi16>) -> vector<8xi16>
      %1168 = llvm.zext %1167 : vector<8xi16> to vector<8xi32>
      %1169 = llvm.shl %1168, %629 : vector<8xi32>
      %1170 = llvm.bitcast %1169 : vector<8xi32> to vector<8xf32>
      %1171 = llvm.fadd %1163, %1170 : vector<8xf32>
      %1172 = llvm.add %707, %1155 : i64
      %1173 = llvm.mul %1118, %621 : i64
      %1174 = llvm.getelementptr %641[%1173] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1175 = llvm.mul %1172, %637 : i64
      %1176 = llvm.getelementptr %1174[%1175] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1177 = llvm.bitcast %1171 : vector<8xf32> to vector<8xi32>
      %1178 = llvm.add %1177, %656 : vector<8xi32>
      %1179 = llvm.ashr %1177, %629 : vector<8xi32>
      %1180 = llvm.and %1179, %657 : vector<8xi32>
      %1181 = llvm.add %1178, %1180 : vector<8xi32>
      %1182 = llvm.and %1181, %658 : vector<8xi32>
      %1183 = kernel.instruction "fcmp oeq"(%1171, %1171) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %1184 = kernel.instruction "select"(%1183, %1182, %659) : (vector<8xi1>, vector<8xi32>, vector<8xi32>) -> vector<8xi32>
      %1185 = llvm.bitcast %1184 : vector<8xi32> to vector<8xf32>
      %1186 = llvm.bitcast %1185 : vector<8xf32> to vector<8xi32>
      %1187 = llvm.ashr %1186, %629 : vector<8xi32>
      %1188 = llvm.trunc %1187 : vector<8xi32> to vector<8xi16>
      llvm.call_intrinsic "llvm.masked.store.v8i16.p0"(%1188, %1176, %628, %1160) : (vector<8xi16>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %1189 = llvm.add %1155, %621 : i64
      %1190 = llvm.icmp "slt" %1189, %717 : i64
      llvm.cond_br %1190, ^bb18(%1189 : i64), ^bb19(%1189 : i64)
    ^bb19(%1191: i64):
      %1192 = llvm.add %1114, %620 : i64
      %1193 = llvm.icmp "slt" %1192, %758 : i64
      llvm.cond_br %1193, ^bb15(%1192 : i64), ^bb20(%1192 : i64)
    ^bb20(%1194: i64):
      %1195 = llvm.add %756, %621 : i64
      %1196 = llvm.icmp "slt" %1195, %715 : i64
      llvm.cond_br %1196, ^bb6(%1195 : i64), ^bb21(%1195 : i64)
    ^bb21(%1197: i64):
      %1198 = llvm.add %697, %701 : i64
      %1199 = llvm.icmp "slt" %1198, %695 : i64
      %1200 = llvm.add %697, %701 : i64
      llvm.cond_br %1199, ^bb5(%1200 : i64), ^bb22(%1200 : i64)
    ^bb22(%1201: i64):
      %1202 = llvm.add %670, %674 : i64
      %1203 = llvm.icmp "slt" %1202, %613 : i64
      %1204 = llvm.add %670, %674 : i64
      llvm.cond_br %1203, ^bb2(%1204 : i64), ^bb23(%1204 : i64)
    ^bb23(%1205: i64):
      llvm.return
    }
    llvm.func @share4(%1206: !llvm.ptr) {
      %1207 = llvm.mlir.constant(48) : i64
      %1208 = llvm.getelementptr %1206[%1207] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1209 = llvm.load %1208 {alignment = 8 : i64} : !llvm.ptr -> i64
      %1210 = llvm.mlir.constant(255) : i64
      %1211 = llvm.mlir.constant(256) : i64
      %1212 = llvm.mlir.constant(1) : i64
      %1213 = llvm.mlir.constant(8) : i64
      %1214 = llvm.mlir.constant(32) : i64
      %1215 = llvm.getelementptr %1206[%1214] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1216 = llvm.load %1215 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %1217 = llvm.mlir.constant(28672) : i64
      llvm.br ^bb1
    ^bb1:
      %1218 = llvm.call @omp_get_thread_num() : () -> i32
      %1219 = llvm.sext %1218 : i32 to i64
      %1220 = llvm.call @omp_get_num_threads() : () -> i32
      %1221 = llvm.sext %1220 : i32 to i64
      %1222 = llvm.add %1209, %1210 : i64
      %1223 = llvm.udiv %1222, %1211 : i64
      %1224 = llvm.add %1209, %1210 : i64
      %1225 = llvm.udiv %1224, %1211 : i64
      %1226 = llvm.call_intrinsic "llvm.smax.i64"(%1225, %1212) : (i64, i64) -> i64
      %1227 = llvm.mul %1226, %1213 : i64
      %1228 = llvm.sub %1227, %1212 : i64
      %1229 = llvm.add %1209, %1228 : i64
      %1230 = llvm.udiv %1229, %1227 : i64
      %1231 = llvm.mul %1223, %1230 : i64
      %1232 = llvm.add %1219, %1212 : i64
      %1233 = llvm.mul %1231, %1219 : i64
      %1234 = llvm.udiv %1233, %1221 : i64
      %1235 = llvm.mul %1231, %1232 : i64
      %1236 = llvm.udiv %1235, %1221 : i64
      %1237 = llvm.mul %1219, %1217 : i64
      %1238 = llvm.getelementptr %1216[%1237] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.call @work4(%1206, %1234, %1236, %1238) : (!llvm.ptr, i64, i64, !llvm.ptr) -> ()
      llvm.return
    }
    llvm.func @entry_d26c62bd482b(%1239: !llvm.ptr) -> i32 {
      %1240 = llvm.mlir.constant(48) : i64
      %1241 = llvm.getelementptr %1239[%1240] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1242 = llvm.load %1241 {alignment = 8 : i64} : !llvm.ptr -> i64
      %1243 = llvm.mlir.constant(0) : i64
      %1244 = llvm.mlir.constant(1) : i64
      %1245 = llvm.mlir.constant(56) : i64
      %1246 = llvm.getelementptr %1239[%1245] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1247 = llvm.load %1246 {alignment = 8 : i64} : !llvm.ptr -> i64
      %1248 = llvm.mlir.constant(100000) : i64
      %1249 = llvm.mlir.constant(0 : i32) : i32
      %1250 = llvm.mlir.constant(40) : i64
      %1251 = llvm.getelementptr %1239[%1250] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1252 = llvm.load %1251 {alignment = 8 : i64} : !llvm.ptr -> i64
      %1253 = llvm.mlir.constant(true) : i1
      %1254 = llvm.mlir.constant(32) : i64
      %1255 = llvm.getelementptr %1239[%1254] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %1256 = llvm.load %1255 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %1257 = llvm.mlir.constant(4) : i64
      %1258 = llvm.mlir.constant(255) : i64
      %1259 = llvm.mlir.constant(256) : i64
      %1260 = llvm.mlir.constant(8) : i64
      llvm.br ^bb1
    ^bb1:
      %1261 = llvm.icmp "sgt" %1242, %1243 : i64
      %1262 = llvm.icmp "sle" %1242, %1244 : i64
      %1263 = llvm.and %1261, %1262 : i1
      llvm.cond_br %1263, ^bb2, ^bb7
    ^bb2:
      %1264 = llvm.icmp "sgt" %1244, %1244 : i64
      %1265 = llvm.icmp "sge" %1247, %1248 : i64
      %1266 = llvm.and %1264, %1265 : i1
      llvm.cond_br %1266, ^bb3, ^bb4
    ^bb3:
      %1267 = llvm.trunc %1252 : i64 to i32
      %1268 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%1268, %1239, %1267, %1249) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb4
    ^bb4:
      %1269 = llvm.xor %1266, %1253 : i1
      llvm.cond_br %1269, ^bb5, ^bb6
    ^bb5:
      llvm.call @work(%1239, %1243, %1244, %1256) : (!llvm.ptr, i64, i64, !llvm.ptr) -> ()
      llvm.br ^bb6
    ^bb6:
      llvm.br ^bb7
    ^bb7:
      %1270 = llvm.icmp "sgt" %1242, %1244 : i64
      %1271 = llvm.icmp "sle" %1242, %1257 : i64
      %1272 = llvm.and %1270, %1271 : i1
      llvm.cond_br %1272, ^bb8, ^bb13
    ^bb8:
      %1273 = llvm.icmp "sgt" %1244, %1244 : i64
      %1274 = llvm.icmp "sge" %1247, %1248 : i64
      %1275 = llvm.and %1273, %1274 : i1
      llvm.cond_br %1275, ^bb9, ^bb10
    ^bb9:
      %1276 = llvm.trunc %1252 : i64 to i32
      %1277 = llvm.mlir.addressof @share2 : !llvm.ptr
      llvm.call @GOMP_parallel(%1277, %1239, %1276, %1249) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb10
    ^bb10:
      %1278 = llvm.xor %1275, %1253 : i1
      llvm.cond_br %1278, ^bb11, ^bb12
    ^bb11:
      llvm.call @work2(%1239, %1243, %1244, %1256) : (!llvm.ptr, i64, i64, !llvm.ptr) -> ()
      llvm.br ^bb12
    ^bb12:
      llvm.br ^bb13
    ^bb13:
      %1279 = llvm.icmp "sgt" %1242, %1257 : i64
      llvm.cond_br %1279, ^bb14, ^bb19
    ^bb14:
      %1280 = llvm.add %1242, %1258 : i64
      %1281 = llvm.udiv %1280, %1259 : i64
      %1282 = llvm.add %1242, %1258 : i64
      %1283 = llvm.udiv %1282, %1259 : i64
      %1284 = llvm.call_intrinsic "llvm.smax.i64"(%1283, %1244) : (i64, i64) -> i64
      %1285 = llvm.mul %1284, %1260 : i64
      %1286 = llvm.sub %1285, %1244 : i64
      %1287 = llvm.add %1242, %1286 : i64
      %1288 = llvm.udiv %1287, %1285 : i64
      %1289 = llvm.mul %1281, %1288 : i64
      %1290 = llvm.icmp "sgt" %1289, %1244 : i64
      %1291 = llvm.icmp "sge" %1247, %1248 : i64
      %1292 = llvm.and %1290, %1291 : i1
      llvm.cond_br %1292, ^bb15, ^bb16
    ^bb15:
      %1293 = llvm.trunc %1252 : i64 to i32
      %1294 = llvm.mlir.addressof @share4 : !llvm.ptr
      llvm.call @GOMP_parallel(%1294, %1239, %1293, %1249) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb16
    ^bb16:
      %1295 = llvm.xor %1292, %1253 : i1
      llvm.cond_br %1295, ^bb17, ^bb18
    ^bb17:
      llvm.call @work4(%1239, %1243, %1289, %1256) : (!llvm.ptr, i64, i64, !llvm.ptr) -> ()
      llvm.br ^bb18
    ^bb18:
      llvm.br ^bb19
    ^bb19:
      llvm.return %1249 : i32
    }
  }
  kernel.native @sum_5a20d60d2472 : (!fx.tensor<f32[s41, 4, 3, 3]>) -> !fx.tensor<f32[1, 1, 1, 1]> numbers <[["i64", expr("36*s41")], ["i64", expr("72*s41")]]> attributes {digest = "a30b2a59915809fa"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(16) : i64
      %4 = llvm.getelementptr %0[%3] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %5 = llvm.load %4 {alignment = 8 : i64} : !llvm.ptr -> i64
      %6 = llvm.mlir.constant(dense<0.000000e+00> : vector<8xf32>) : vector<8xf32>
      %7 = llvm.mlir.constant(0) : i64
      %8 = llvm.mlir.constant(8192) : i64
      %9 = llvm.mlir.constant(dense<0.000000e+00> : vector<32xf32>) : vector<32xf32>
      %10 = llvm.mlir.constant(32) : i64
      %11 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %12 = llvm.mlir.constant(4) : i64
      %13 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %14 = llvm.mlir.constant(dense<0> : vector<8xi32>) : vector<8xi32>
      %15 = llvm.mlir.constant(4 : i32) : i32
      %16 = llvm.mlir.constant(8) : i64
      %17 = llvm.mlir.constant(1) : i64
      %18 = llvm.getelementptr %0[%16] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %19 = llvm.load %18 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      llvm.br ^bb1
    ^bb1:
      %20 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %20, ^bb2(%1 : i64), ^bb9(%1 : i64)
    ^bb2(%21: i64):
      %22 = llvm.icmp "slt" %7, %5 : i64
      llvm.cond_br %22, ^bb3(%7, %6 : i64, vector<8xf32>), ^bb8(%7, %6 : i64, vector<8xf32>)
    ^bb3(%23: i64, %24: vector<8xf32>):
      %25 = llvm.sub %5, %23 : i64
      %26 = llvm.call_intrinsic "llvm.smin.i64"(%25, %8) : (i64, i64) -> i64
      %27 = llvm.udiv %26, %10 : i64
      %28 = llvm.mul %27, %10 : i64
      %29 = llvm.icmp "slt" %7, %28 : i64
      llvm.cond_br %29, ^bb4(%7, %9 : i64, vector<32xf32>), ^bb5(%7, %9 : i64, vector<32xf32>)
    ^bb4(%30: i64, %31: vector<32xf32>):
      %32 = llvm.add %23, %30 : i64
      %33 = llvm.mul %32, %12 : i64
      %34 = llvm.getelementptr %11[%33] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %35 = llvm.load %34 {alignment = 4 : i64} : !llvm.ptr -> vector<32xf32>
      %36 = llvm.fadd %31, %35 : vector<32xf32>
      %37 = llvm.add %30, %10 : i64
      %38 = llvm.icmp "slt" %37, %28 : i64
      llvm.cond_br %38, ^bb4(%37, %36 : i64, vector<32xf32>), ^bb5(%37, %36 : i64, vector<32xf32>)
    ^bb5(%39: i64, %40: vector<32xf32>):
      %41 = llvm.shufflevector %40, %40 [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] : vector<32xf32>
      %42 = llvm.shufflevector %40, %40 [16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31] : vector<32xf32>
      %43 = llvm.fadd %41, %42 : vector<16xf32>
      %44 = llvm.shufflevector %43, %43 [0, 1, 2, 3, 4, 5, 6, 7] : vector<16xf32>
      %45 = llvm.shufflevector %43, %43 [8, 9, 10, 11, 12, 13, 14, 15] : vector<16xf32>
      %46 = llvm.fadd %44, %45 : vector<8xf32>
      %47 = llvm.icmp "slt" %28, %26 : i64
      llvm.cond_br %47, ^bb6(%28, %46 : i64, vector<8xf32>), ^bb7(%28, %46 : i64, vector<8xf32>)
    ^bb6(%48: i64, %49: vector<8xf32>):
      %50 = llvm.sub %26, %48 : i64
      %51 = llvm.trunc %50 : i64 to i32
      %52 = llvm.insertelement %51, %14[%7 : i64] : vector<8xi32>
      %53 = llvm.shufflevector %52, %52 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xi32>
      %54 = llvm.icmp "slt" %13, %53 : vector<8xi32>
      %55 = llvm.add %23, %48 : i64
      %56 = llvm.mul %55, %12 : i64
      %57 = llvm.getelementptr %11[%56] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %58 = llvm.call_intrinsic "llvm.masked.load.v8f32.p0"(%57, %15, %54, %6) : (!llvm.ptr, i32, vector<8xi1>, vector<8xf32>) -> vector<8xf32>
      %59 = llvm.fadd %49, %58 : vector<8xf32>
      %60 = kernel.instruction "select"(%54, %59, %49) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %61 = llvm.add %48, %16 : i64
      %62 = llvm.icmp "slt" %61, %26 : i64
      llvm.cond_br %62, ^bb6(%61, %60 : i64, vector<8xf32>), ^bb7(%61, %60 : i64, vector<8xf32>)
    ^bb7(%63: i64, %64: vector<8xf32>):
      %65 = llvm.fadd %24, %64 : vector<8xf32>
      %66 = llvm.add %23, %8 : i64
      %67 = llvm.icmp "slt" %66, %5 : i64
      llvm.cond_br %67, ^bb3(%66, %65 : i64, vector<8xf32>), ^bb8(%66, %65 : i64, vector<8xf32>)
    ^bb8(%68: i64, %69: vector<8xf32>):
      %70 = llvm.shufflevector %69, %69 [0, 1, 2, 3] : vector<8xf32>
      %71 = llvm.shufflevector %69, %69 [4, 5, 6, 7] : vector<8xf32>
      %72 = llvm.fadd %70, %71 : vector<4xf32>
      %73 = llvm.shufflevector %72, %72 [0, 1] : vector<4xf32>
      %74 = llvm.shufflevector %72, %72 [2, 3] : vector<4xf32>
      %75 = llvm.fadd %73, %74 : vector<2xf32>
      %76 = kernel.instruction "extractelement"(%75, %7) : (vector<2xf32>, i64) -> f32
      %77 = kernel.instruction "extractelement"(%75, %17) : (vector<2xf32>, i64) -> f32
      %78 = llvm.fadd %76, %77 : f32
      llvm.store %78, %19 {alignment = 4 : i64} : f32, !llvm.ptr
      %79 = llvm.add %21, %17 : i64
      %80 = llvm.icmp "slt" %79, %2 : i64
      llvm.cond_br %80, ^bb2(%79 : i64), ^bb9(%79 : i64)
    ^bb9(%81: i64):
      llvm.return
    }
    llvm.func @share(%82: !llvm.ptr) {
      %83 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %84 = llvm.call @omp_get_thread_num() : () -> i32
      %85 = llvm.sext %84 : i32 to i64
      %86 = llvm.call @omp_get_num_threads() : () -> i32
      %87 = llvm.sext %86 : i32 to i64
      %88 = llvm.add %85, %83 : i64
      %89 = llvm.udiv %85, %87 : i64
      %90 = llvm.udiv %88, %87 : i64
      llvm.call @work(%82, %89, %90) : (!llvm.ptr, i64, i64) -> ()
      llvm.return
    }
    llvm.func @entry_373bb54fb248(%91: !llvm.ptr) -> i32 {
      %92 = llvm.mlir.constant(false) : i1
      %93 = llvm.mlir.constant(24) : i64
      %94 = llvm.getelementptr %91[%93] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %95 = llvm.load %94 {alignment = 8 : i64} : !llvm.ptr -> i64
      %96 = llvm.mlir.constant(1) : i64
      %97 = llvm.mlir.constant(100000) : i64
      %98 = llvm.mlir.constant(0 : i32) : i32
      %99 = llvm.mlir.constant(true) : i1
      %100 = llvm.mlir.constant(0) : i64
      llvm.br ^bb1
    ^bb1:
      %101 = llvm.icmp "sgt" %96, %96 : i64
      %102 = llvm.icmp "sge" %95, %97 : i64
      %103 = llvm.and %101, %102 : i1
      llvm.cond_br %103, ^bb2, ^bb3
    ^bb2:
      %104 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%104, %91, %98, %98) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb3
    ^bb3:
      %105 = llvm.xor %103, %99 : i1
      llvm.cond_br %105, ^bb4, ^bb5
    ^bb4:
      llvm.call @work(%91, %100, %96) : (!llvm.ptr, i64, i64) -> ()
      llvm.br ^bb5
    ^bb5:
      llvm.return %98 : i32
    }
  }
  kernel.native @gt_02c1db616034 : (!fx.tensor<f32[]>) -> !fx.tensor<bool[]> numbers <[]> attributes {digest = "26b84950e4daa221"} {
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(0) : i64
      %4 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %5 = llvm.mlir.constant(0.000000e+00 : f32) : f32
      %6 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %7 = llvm.mlir.constant(dense<1> : vector<8xi32>) : vector<8xi32>
      %8 = llvm.mlir.constant(8) : i64
      %9 = llvm.getelementptr %0[%8] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %10 = llvm.load %9 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %11 = llvm.mlir.constant(dense<0> : vector<8xi8>) : vector<8xi8>
      %12 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %13 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %13, ^bb2(%1 : i64), ^bb3(%1 : i64)
    ^bb2(%14: i64):
      %15 = llvm.load %4 {alignment = 4 : i64} : !llvm.ptr -> f32
      %16 = kernel.instruction "fcmp ogt"(%15, %5) : (f32, f32) -> i1
      %17 = llvm.icmp "slt" %6, %7 : vector<8xi32>
      %18 = llvm.zext %16 : i1 to i8
      %19 = llvm.insertelement %18, %11[%3 : i64] : vector<8xi8>
      %20 = llvm.shufflevector %19, %19 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xi8>
      %21 = kernel.instruction "extractelement"(%20, %3) : (vector<8xi8>, i64) -> i8
      llvm.store %21, %10 {alignment = 1 : i64} : i8, !llvm.ptr
      %22 = llvm.add %14, %12 : i64
      %23 = llvm.icmp "slt" %22, %2 : i64
      llvm.cond_br %23, ^bb2(%22 : i64), ^bb3(%22 : i64)
    ^bb3(%24: i64):
      llvm.return
    }
    llvm.func @entry_e5cf13b8bbc6(%25: !llvm.ptr) -> i32 {
      %26 = llvm.mlir.constant(false) : i1
      %27 = llvm.mlir.constant(0) : i64
      %28 = llvm.mlir.constant(1) : i64
      %29 = llvm.mlir.constant(0 : i32) : i32
      llvm.br ^bb1
    ^bb1:
      llvm.call @work(%25, %27, %28) : (!llvm.ptr, i64, i64) -> ()
      llvm.return %29 : i32
    }
  }
  kernel.native @log_reciprocal_amax_mean_f4dfd71e5466 : (!fx.tensor<f32[s41, 3, 8]>) -> (!fx.tensor<f32[s41, 1, 8]>, !fx.tensor<f32[s41, 1, 8]>) numbers <[["i64", s41], ["i64", expr("7752*s41")]]> attributes {digest = "292bfd744295ae66"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(24) : i64
      %4 = llvm.getelementptr %0[%3] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %5 = llvm.load %4 {alignment = 8 : i64} : !llvm.ptr -> i64
      %6 = llvm.mlir.constant(0.000000e+00 : f32) : f32
      %7 = llvm.mlir.constant(1.000000e-01 : f32) : f32
      %8 = llvm.mlir.constant(1.500000e+00 : f32) : f32
      %9 = llvm.mlir.constant(1.000000e+00 : f32) : f32
      %10 = llvm.mlir.constant(1.000000e-02 : f32) : f32
      %11 = llvm.mlir.constant(1.000000e-03 : f32) : f32
      %12 = llvm.mlir.constant(3.000000e+00 : f32) : f32
      %13 = llvm.mlir.constant(dense<-8388608> : vector<8xi32>) : vector<8xi32>
      %14 = llvm.bitcast %13 : vector<8xi32> to vector<8xf32>
      %15 = llvm.mlir.constant(dense<0.000000e+00> : vector<8xf32>) : vector<8xf32>
      %16 = llvm.mlir.constant(0) : i64
      %17 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %18 = llvm.mlir.constant(96) : i64
      %19 = llvm.mlir.constant(32) : i64
      %20 = llvm.mlir.constant(dense<1.44269502> : vector<8xf32>) : vector<8xf32>
      %21 = llvm.mlir.constant(dense<1262485631> : vector<8xi32>) : vector<8xi32>
      %22 = llvm.bitcast %21 : vector<8xi32> to vector<8xf32>
      %23 = llvm.mlir.constant(dense<-0.693359375> : vector<8xf32>) : vector<8xf32>
      %24 = llvm.mlir.constant(dense<0.000212194442> : vector<8xf32>) : vector<8xf32>
      %25 = llvm.mlir.constant(dense<0.00138706458> : vector<8xf32>) : vector<8xf32>
      %26 = llvm.mlir.constant(dense<0.00836625881> : vector<8xf32>) : vector<8xf32>
      %27 = llvm.mlir.constant(dense<0.0416674353> : vector<8xf32>) : vector<8xf32>
      %28 = llvm.mlir.constant(dense<0.166665465> : vector<8xf32>) : vector<8xf32>
      %29 = llvm.mlir.constant(dense<0.49999997> : vector<8xf32>) : vector<8xf32>
      %30 = llvm.mlir.constant(dense<1.000000e+00> : vector<8xf32>) : vector<8xf32>
      %31 = llvm.mlir.constant(dense<23> : vector<8xi32>) : vector<8xi32>
      %32 = llvm.mlir.constant(dense<87.336441> : vector<8xf32>) : vector<8xf32>
      %33 = llvm.mlir.constant(dense<-103.972076> : vector<8xf32>) : vector<8xf32>
      %34 = llvm.mlir.constant(dense<89.4159851> : vector<8xf32>) : vector<8xf32>
      %35 = llvm.mlir.constant(dense<127> : vector<8xi32>) : vector<8xi32>
      %36 = llvm.mlir.constant(dense<4095> : vector<8xi32>) : vector<8xi32>
      %37 = llvm.mlir.constant(dense<1> : vector<8xi32>) : vector<8xi32>
      %38 = llvm.mlir.constant(dense<1.000000e-01> : vector<8xf32>) : vector<8xf32>
      %39 = llvm.mlir.constant(dense<1.500000e+00> : vector<8xf32>) : vector<8xf32>
      %40 = llvm.mlir.constant(dense<-87.336441> : vector<8xf32>) : vector<8xf32>
      %41 = llvm.mlir.constant(dense<2.000000e+01> : vector<8xf32>) : vector<8xf32>
      %42 = llvm.mlir.constant(dense<-2.000000e+00> : vector<8xf32>) : vector<8xf32>
      %43 = llvm.mlir.constant(dense<2.000000e+00> : vector<8xf32>) : vector<8xf32>
      %44 = llvm.mlir.constant(dense<0.31830988618379069> : vector<8xf64>) : vector<8xf64>
      %45 = llvm.mlir.constant(dense<4843621399236968448> : vector<8xi64>) : vector<8xi64>
      %46 = llvm.bitcast %45 : vector<8xi64> to vector<8xf64>
      %47 = llvm.mlir.constant(dense<-3.1415926534682512> : vector<8xf64>) : vector<8xf64>
      %48 = llvm.mlir.constant(dense<-1.2154201013012384e-10> : vector<8xf64>) : vector<8xf64>
      %49 = llvm.mlir.constant(dense<2.60610273e-06> : vector<8xf32>) : vector<8xf32>
      %50 = llvm.mlir.constant(dense<-0.000198097783> : vector<8xf32>) : vector<8xf32>
      %51 = llvm.mlir.constant(dense<0.00833306927> : vector<8xf32>) : vector<8xf32>
      %52 = llvm.mlir.constant(dense<-0.166666597> : vector<8xf32>) : vector<8xf32>
      %53 = llvm.mlir.constant(dense<31> : vector<8xi32>) : vector<8xi32>
      %54 = llvm.mlir.constant(dense<1232348160> : vector<8xi32>) : vector<8xi32>
      %55 = llvm.bitcast %54 : vector<8xi32> to vector<8xf32>
      %56 = llvm.mlir.constant(1) : i64
      %57 = llvm.mlir.constant(8) : i64
      %58 = llvm.mlir.constant(dense<5.000000e-01> : vector<8xf64>) : vector<8xf64>
      %59 = llvm.mlir.constant(dense<4.000000e+00> : vector<8xf32>) : vector<8xf32>
      %60 = llvm.mlir.constant(dense<-0.00055902265> : vector<8xf32>) : vector<8xf32>
      %61 = llvm.mlir.constant(dense<0.00490886904> : vector<8xf32>) : vector<8xf32>
      %62 = llvm.mlir.constant(dense<-0.0267051887> : vector<8xf32>) : vector<8xf32>
      %63 = llvm.mlir.constant(dense<0.112800166> : vector<8xf32>) : vector<8xf32>
      %64 = llvm.mlir.constant(dense<-0.37612313> : vector<8xf32>) : vector<8xf32>
      %65 = llvm.mlir.constant(dense<0.128379121> : vector<8xf32>) : vector<8xf32>
      %66 = llvm.mlir.constant(dense<-0.00133858388> : vector<8xf32>) : vector<8xf32>
      %67 = llvm.mlir.constant(dense<0.0189023279> : vector<8xf32>) : vector<8xf32>
      %68 = llvm.mlir.constant(dense<-0.120750271> : vector<8xf32>) : vector<8xf32>
      %69 = llvm.mlir.constant(dense<-0.954496086> : vector<8xf32>) : vector<8xf32>
      %70 = llvm.mlir.constant(dense<-1.60486698> : vector<8xf32>) : vector<8xf32>
      %71 = llvm.mlir.constant(dense<-0.00586749287> : vector<8xf32>) : vector<8xf32>
      %72 = llvm.mlir.constant(dense<0.0013269406> : vector<8xf32>) : vector<8xf32>
      %73 = llvm.mlir.constant(dense<0.00967129413> : vector<8xf32>) : vector<8xf32>
      %74 = llvm.mlir.constant(dense<0.0555071123> : vector<8xf32>) : vector<8xf32>
      %75 = llvm.mlir.constant(dense<0.240222469> : vector<8xf32>) : vector<8xf32>
      %76 = llvm.mlir.constant(dense<6.931470e-01> : vector<8xf32>) : vector<8xf32>
      %77 = llvm.mlir.constant(dense<1.000000e-02> : vector<8xf32>) : vector<8xf32>
      %78 = llvm.mlir.constant(dense<3.000000e+00> : vector<8xf32>) : vector<8xf32>
      %79 = llvm.mlir.constant(dense<6.000000e+00> : vector<8xf32>) : vector<8xf32>
      %80 = llvm.mlir.constant(dense<0.166666672> : vector<8xf32>) : vector<8xf32>
      %81 = llvm.mlir.constant(dense<0.0713548139> : vector<8xf32>) : vector<8xf32>
      %82 = llvm.mlir.constant(dense<1.59576917> : vector<8xf32>) : vector<8xf32>
      %83 = llvm.mlir.constant(dense<8388608> : vector<8xi32>) : vector<8xi32>
      %84 = llvm.mlir.constant(dense<2130706432> : vector<8xi32>) : vector<8xi32>
      %85 = llvm.mlir.constant(dense<1060439283> : vector<8xi32>) : vector<8xi32>
      %86 = llvm.mlir.constant(dense<0.222222224> : vector<8xf32>) : vector<8xf32>
      %87 = llvm.mlir.constant(dense<0.285714298> : vector<8xf32>) : vector<8xf32>
      %88 = llvm.mlir.constant(dense<4.000000e-01> : vector<8xf32>) : vector<8xf32>
      %89 = llvm.mlir.constant(dense<0.666666687> : vector<8xf32>) : vector<8xf32>
      %90 = llvm.mlir.constant(dense<-0.000212194442> : vector<8xf32>) : vector<8xf32>
      %91 = llvm.mlir.constant(dense<0.693359375> : vector<8xf32>) : vector<8xf32>
      %92 = llvm.mlir.constant(dense<true> : vector<8xi1>) : vector<8xi1>
      %93 = llvm.mlir.constant(dense<1.17549435e-38> : vector<8xf32>) : vector<8xf32>
      %94 = llvm.mlir.constant(dense<1258291200> : vector<8xi32>) : vector<8xi32>
      %95 = llvm.bitcast %94 : vector<8xi32> to vector<8xf32>
      %96 = llvm.mlir.constant(dense<2143289344> : vector<8xi32>) : vector<8xi32>
      %97 = llvm.bitcast %96 : vector<8xi32> to vector<8xf32>
      %98 = llvm.mlir.constant(dense<2139095040> : vector<8xi32>) : vector<8xi32>
      %99 = llvm.bitcast %98 : vector<8xi32> to vector<8xf32>
      %100 = llvm.mlir.constant(dense<2.300000e+01> : vector<8xf32>) : vector<8xf32>
      %101 = llvm.mlir.constant(dense<1.000000e-03> : vector<8xf32>) : vector<8xf32>
      %102 = llvm.mlir.constant(3) : i64
      %103 = llvm.getelementptr %0[%57] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %104 = llvm.load %103 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %105 = llvm.mlir.constant(16) : i64
      %106 = llvm.getelementptr %0[%105] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %107 = llvm.load %106 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      llvm.br ^bb1
    ^bb1:
      %108 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %108, ^bb2(%1 : i64), ^bb17(%1 : i64)
    ^bb2(%109: i64):
      llvm.br ^bb3(%16, %14, %15 : i64, vector<8xf32>, vector<8xf32>)
    ^bb3(%110: i64, %111: vector<8xf32>, %112: vector<8xf32>):
      %113 = llvm.mul %109, %18 : i64
      %114 = llvm.getelementptr %17[%113] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %115 = llvm.mul %110, %19 : i64
      %116 = llvm.getelementptr %114[%115] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %117 = llvm.load %116 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %118 = kernel.instruction "fcmp ogt"(%117, %15) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %119 = llvm.call_intrinsic "llvm.fabs.v8f32"(%117) : (vector<8xf32>) -> vector<8xf32>
      %120 = llvm.call_intrinsic "llvm.sqrt.v8f32"(%119) : (vector<8xf32>) -> vector<8xf32>
      %121 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%117, %20, %22) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %122 = llvm.fsub %121, %22 : vector<8xf32>
      %123 = llvm.bitcast %121 : vector<8xf32> to vector<8xi32>
      %124 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%122, %23, %117) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %125 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%122, %24, %124) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %126 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%25, %125, %26) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %127 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%126, %125, %27) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %128 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%127, %125, %28) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %129 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%128, %125, %29) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %130 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%129, %125, %30) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %131 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%130, %125, %30) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %132 = llvm.shl %123, %31 : vector<8xi32>
      %133 = llvm.bitcast %132 : vector<8xi32> to vector<8xf32>
      %134 = llvm.fmul %131, %133 : vector<8xf32>
      %135 = llvm.call_intrinsic "llvm.fabs.v8f32"(%117) : (vector<8xf32>) -> vector<8xf32>
      %136 = kernel.instruction "fcmp ogt"(%135, %32) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %137 = llvm.call_intrinsic "llvm.vector.reduce.or.v8i1"(%136) : (vector<8xi1>) -> i1
      llvm.cond_br %137, ^bb4, ^bb5(%134 : vector<8xf32>)
    ^bb4:
      %138 = kernel.instruction "fcmp olt"(%117, %33) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %139 = kernel.instruction "fcmp ogt"(%117, %34) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %140 = kernel.instruction "select"(%139, %34, %117) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %141 = kernel.instruction "select"(%138, %15, %140) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %142 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%141, %20, %22) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %143 = llvm.fsub %142, %22 : vector<8xf32>
      %144 = llvm.bitcast %142 : vector<8xf32> to vector<8xi32>
      %145 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%143, %23, %141) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %146 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%143, %24, %145) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %147 = llvm.add %144, %35 : vector<8xi32>
      %148 = llvm.and %147, %36 : vector<8xi32>
      %149 = llvm.ashr %148, %37 : vector<8xi32>
      %150 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%25, %146, %26) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %151 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%150, %146, %27) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %152 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%151, %146, %28) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %153 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%152, %146, %29) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %154 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%153, %146, %30) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %155 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%154, %146, %30) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %156 = llvm.shl %149, %31 : vector<8xi32>
      %157 = llvm.bitcast %156 : vector<8xi32> to vector<8xf32>
      %158 = llvm.fmul %155, %157 : vector<8xf32>
      %159 = llvm.sub %148, %149 : vector<8xi32>
      %160 = llvm.shl %159, %31 : vector<8xi32>
      %161 = llvm.bitcast %160 : vector<8xi32> to vector<8xf32>
      %162 = llvm.fmul %158, %161 : vector<8xf32>
      %163 = kernel.instruction "select"(%138, %15, %162) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %164 = kernel.instruction "select"(%136, %163, %134) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      llvm.br ^bb5(%164 : vector<8xf32>)
    ^bb5(%165: vector<8xf32>):
      %166 = kernel.instruction "select"(%118, %120, %165) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %167 = kernel.instruction "fcmp ogt"(%38, %166) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %168 = kernel.instruction "select"(%167, %38, %166) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %169 = kernel.instruction "fcmp olt"(%39, %168) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %170 = kernel.instruction "select"(%169, %39, %168) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %171 = llvm.call_intrinsic "llvm.fabs.v8f32"(%117) : (vector<8xf32>) -> vector<8xf32>
      %172 = llvm.fneg %171 : vector<8xf32>
      %173 = kernel.instruction "fcmp olt"(%172, %40) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %174 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%172, %20, %22) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %175 = llvm.fsub %174, %22 : vector<8xf32>
      %176 = llvm.bitcast %174 : vector<8xf32> to vector<8xi32>
      %177 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%175, %23, %172) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %178 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%175, %24, %177) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %179 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%25, %178, %26) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %180 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%179, %178, %27) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %181 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%180, %178, %28) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %182 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%181, %178, %29) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %183 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%182, %178, %30) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %184 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%183, %178, %30) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %185 = llvm.shl %176, %31 : vector<8xi32>
      %186 = llvm.bitcast %185 : vector<8xi32> to vector<8xf32>
      %187 = llvm.fmul %184, %186 : vector<8xf32>
      %188 = kernel.instruction "select"(%173, %15, %187) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %189 = kernel.instruction "fcmp olt"(%117, %15) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %190 = kernel.instruction "select"(%189, %188, %30) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %191 = llvm.fadd %188, %30 : vector<8xf32>
      %192 = llvm.fdiv %190, %191 : vector<8xf32>
      %193 = llvm.call_intrinsic "llvm.fabs.v8f32"(%117) : (vector<8xf32>) -> vector<8xf32>
      %194 = kernel.instruction "fcmp ogt"(%193, %41) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %195 = kernel.instruction "select"(%194, %41, %193) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %196 = llvm.fmul %195, %42 : vector<8xf32>
      %197 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%196, %20, %22) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %198 = llvm.fsub %197, %22 : vector<8xf32>
      %199 = llvm.bitcast %197 : vector<8xf32> to vector<8xi32>
      %200 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%198, %23, %196) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %201 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%198, %24, %200) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %202 = llvm.shl %199, %31 : vector<8xi32>
      %203 = llvm.bitcast %202 : vector<8xi32> to vector<8xf32>
      %204 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%25, %201, %26) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %205 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%204, %201, %27) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %206 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%205, %201, %28) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %207 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%206, %201, %29) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %208 = llvm.fmul %207, %201 : vector<8xf32>
      %209 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%208, %201, %201) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %210 = llvm.fsub %203, %30 : vector<8xf32>
      %211 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%209, %203, %210) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %212 = llvm.fadd %211, %43 : vector<8xf32>
      %213 = llvm.fdiv %211, %212 : vector<8xf32>
      %214 = llvm.call_intrinsic "llvm.copysign.v8f32"(%213, %117) : (vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %215 = llvm.fmul %214, %214 : vector<8xf32>
      %216 = llvm.fadd %215, %30 : vector<8xf32>
      %217 = llvm.call_intrinsic "llvm.sqrt.v8f32"(%216) : (vector<8xf32>) -> vector<8xf32>
      %218 = llvm.fdiv %30, %217 : vector<8xf32>
      %219 = llvm.fdiv %192, %218 : vector<8xf32>
      %220 = llvm.fsub %170, %219 : vector<8xf32>
      %221 = llvm.fpext %117 : vector<8xf32> to vector<8xf64>
      %222 = llvm.call_intrinsic "llvm.fmuladd.v8f64"(%221, %44, %46) : (vector<8xf64>, vector<8xf64>, vector<8xf64>) -> vector<8xf64>
      %223 = llvm.fsub %222, %46 : vector<8xf64>
      %224 = llvm.call_intrinsic "llvm.fmuladd.v8f64"(%223, %47, %221) : (vector<8xf64>, vector<8xf64>, vector<8xf64>) -> vector<8xf64>
      %225 = llvm.call_intrinsic "llvm.fmuladd.v8f64"(%223, %48, %224) : (vector<8xf64>, vector<8xf64>, vector<8xf64>) -> vector<8xf64>
      %226 = llvm.fptrunc %225 : vector<8xf64> to vector<8xf32>
      %227 = llvm.fmul %226, %226 : vector<8xf32>
      %228 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%49, %227, %50) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %229 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%228, %227, %51) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %230 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%229, %227, %52) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %231 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%230, %227, %30) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %232 = llvm.fmul %226, %231 : vector<8xf32>
      %233 = llvm.bitcast %232 : vector<8xf32> to vector<8xi32>
      %234 = llvm.bitcast %222 : vector<8xf64> to vector<8xi64>
      %235 = llvm.trunc %234 : vector<8xi64> to vector<8xi32>
      %236 = llvm.shl %235, %53 : vector<8xi32>
      %237 = llvm.xor %233, %236 : vector<8xi32>
      %238 = llvm.bitcast %237 : vector<8xi32> to vector<8xf32>
      %239 = llvm.call_intrinsic "llvm.fabs.v8f32"(%117) : (vector<8xf32>) -> vector<8xf32>
      %240 = kernel.instruction "fcmp ogt"(%239, %55) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %241 = llvm.call_intrinsic "llvm.vector.reduce.or.v8i1"(%240) : (vector<8xi1>) -> i1
      llvm.cond_br %241, ^bb6, ^bb9(%238 : vector<8xf32>)
    ^bb6:
      llvm.br ^bb7(%16, %117 : i64, vector<8xf32>)
    ^bb7(%242: i64, %243: vector<8xf32>):
      %244 = kernel.instruction "extractelement"(%243, %242) : (vector<8xf32>, i64) -> f32
      %245 = llvm.call_intrinsic "llvm.sin.f32"(%244) : (f32) -> f32
      %246 = llvm.insertelement %245, %243[%242 : i64] : vector<8xf32>
      %247 = llvm.add %242, %56 : i64
      %248 = llvm.icmp "slt" %247, %57 : i64
      llvm.cond_br %248, ^bb7(%247, %246 : i64, vector<8xf32>), ^bb8(%247, %246 : i64, vector<8xf32>)
    ^bb8(%249: i64, %250: vector<8xf32>):
      %251 = kernel.instruction "select"(%240, %250, %238) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      llvm.br ^bb9(%251 : vector<8xf32>)
    ^bb9(%252: vector<8xf32>):
      %253 = llvm.fpext %117 : vector<8xf32> to vector<8xf64>
      %254 = llvm.call_intrinsic "llvm.fmuladd.v8f64"(%253, %44, %58) : (vector<8xf64>, vector<8xf64>, vector<8xf64>) -> vector<8xf64>
      %255 = llvm.fadd %254, %46 : vector<8xf64>
      %256 = llvm.fsub %255, %46 : vector<8xf64>
      %257 = llvm.fsub %256, %58 : vector<8xf64>
      %258 = llvm.call_intrinsic "llvm.fmuladd.v8f64"(%257, %47, %253) : (vector<8xf64>, vector<8xf64>, vector<8xf64>) -> vector<8xf64>
      %259 = llvm.call_intrinsic "llvm.fmuladd.v8f64"(%257, %48, %258) : (vector<8xf64>, vector<8xf64>, vector<8xf64>) -> vector<8xf64>
      %260 = llvm.fptrunc %259 : vector<8xf64> to vector<8xf32>
      %261 = llvm.fmul %260, %260 : vector<8xf32>
      %262 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%49, %261, %50) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %263 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%262, %261, %51) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %264 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%263, %261, %52) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %265 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%264, %261, %30) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %266 = llvm.fmul %260, %265 : vector<8xf32>
      %267 = llvm.bitcast %266 : vector<8xf32> to vector<8xi32>
      %268 = llvm.bitcast %255 : vector<8xf64> to vector<8xi64>
      %269 = llvm.trunc %268 : vector<8xi64> to vector<8xi32>
      %270 = llvm.shl %269, %53 : vector<8xi32>
      %271 = llvm.xor %267, %270 : vector<8xi32>
      %272 = llvm.bitcast %271 : vector<8xi32> to vector<8xf32>
      %273 = llvm.call_intrinsic "llvm.fabs.v8f32"(%117) : (vector<8xf32>) -> vector<8xf32>
      %274 = kernel.instruction "fcmp ogt"(%273, %55) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %275 = llvm.call_intrinsic "llvm.vector.reduce.or.v8i1"(%274) : (vector<8xi1>) -> i1
      llvm.cond_br %275, ^bb10, ^bb13(%272 : vector<8xf32>)
    ^bb10:
      llvm.br ^bb11(%16, %117 : i64, vector<8xf32>)
    ^bb11(%276: i64, %277: vector<8xf32>):
      %278 = kernel.instruction "extractelement"(%277, %276) : (vector<8xf32>, i64) -> f32
      %279 = llvm.call_intrinsic "llvm.cos.f32"(%278) : (f32) -> f32
      %280 = llvm.insertelement %279, %277[%276 : i64] : vector<8xf32>
      %281 = llvm.add %276, %56 : i64
      %282 = llvm.icmp "slt" %281, %57 : i64
      llvm.cond_br %282, ^bb11(%281, %280 : i64, vector<8xf32>), ^bb12(%281, %280 : i64, vector<8xf32>)
    ^bb12(%283: i64, %284: vector<8xf32>):
      %285 = kernel.instruction "select"(%274, %284, %272) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      llvm.br ^bb13(%285 : vector<8xf32>)
    ^bb13(%286: vector<8xf32>):
      %287 = llvm.fmul %252, %286 : vector<8xf32>
      %288 = llvm.fadd %220, %287 : vector<8xf32>
      %289 = llvm.fneg %117 : vector<8xf32>
      %290 = llvm.call_intrinsic "llvm.fabs.v8f32"(%289) : (vector<8xf32>) -> vector<8xf32>
      %291 = kernel.instruction "fcmp ogt"(%290, %59) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %292 = kernel.instruction "select"(%291, %59, %290) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %293 = llvm.fmul %292, %292 : vector<8xf32>
      %294 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%60, %293, %61) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %295 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%294, %293, %62) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %296 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%295, %293, %63) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %297 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%296, %293, %64) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %298 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%297, %293, %65) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %299 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%298, %292, %292) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %300 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%66, %292, %67) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %301 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%300, %292, %68) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %302 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%301, %292, %69) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %303 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%302, %292, %70) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %304 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%303, %292, %71) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %305 = llvm.fadd %304, %22 : vector<8xf32>
      %306 = llvm.fsub %305, %22 : vector<8xf32>
      %307 = llvm.fsub %304, %306 : vector<8xf32>
      %308 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%72, %307, %73) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %309 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%308, %307, %74) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %310 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%309, %307, %75) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %311 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%310, %307, %76) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %312 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%311, %307, %30) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %313 = llvm.bitcast %305 : vector<8xf32> to vector<8xi32>
      %314 = llvm.shl %313, %31 : vector<8xi32>
      %315 = llvm.bitcast %314 : vector<8xi32> to vector<8xf32>
      %316 = llvm.fmul %312, %315 : vector<8xf32>
      %317 = llvm.fsub %30, %316 : vector<8xf32>
      %318 = kernel.instruction "fcmp oge"(%292, %30) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %319 = kernel.instruction "select"(%318, %317, %299) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %320 = llvm.call_intrinsic "llvm.copysign.v8f32"(%319, %289) : (vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %321 = llvm.fadd %288, %320 : vector<8xf32>
      %322 = kernel.instruction "fcmp ogt"(%117, %15) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %323 = llvm.fmul %117, %77 : vector<8xf32>
      %324 = kernel.instruction "select"(%322, %117, %323) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %325 = kernel.instruction "fcmp ogt"(%321, %324) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %326 = kernel.instruction "fcmp une"(%321, %321) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %327 = llvm.or %325, %326 : vector<8xi1>
      %328 = kernel.instruction "select"(%327, %321, %324) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %329 = llvm.fadd %117, %78 : vector<8xf32>
      %330 = kernel.instruction "fcmp ogt"(%15, %329) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %331 = kernel.instruction "select"(%330, %15, %329) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %332 = kernel.instruction "fcmp olt"(%79, %331) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %333 = kernel.instruction "select"(%332, %79, %331) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %334 = llvm.fmul %333, %80 : vector<8xf32>
      %335 = llvm.fmul %117, %117 : vector<8xf32>
      %336 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%335, %81, %82) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %337 = llvm.fmul %117, %336 : vector<8xf32>
      %338 = llvm.call_intrinsic "llvm.fabs.v8f32"(%337) : (vector<8xf32>) -> vector<8xf32>
      %339 = llvm.fneg %338 : vector<8xf32>
      %340 = kernel.instruction "fcmp olt"(%339, %40) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %341 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%339, %20, %22) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %342 = llvm.fsub %341, %22 : vector<8xf32>
      %343 = llvm.bitcast %341 : vector<8xf32> to vector<8xi32>
      %344 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%342, %23, %339) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %345 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%342, %24, %344) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %346 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%25, %345, %26) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %347 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%346, %345, %27) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %348 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%347, %345, %28) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %349 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%348, %345, %29) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %350 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%349, %345, %30) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %351 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%350, %345, %30) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %352 = llvm.shl %343, %31 : vector<8xi32>
      %353 = llvm.bitcast %352 : vector<8xi32> to vector<8xf32>
      %354 = llvm.fmul %351, %353 : vector<8xf32>
      %355 = kernel.instruction "select"(%340, %15, %354) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %356 = kernel.instruction "fcmp olt"(%337, %15) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %357 = kernel.instruction "select"(%356, %355, %30) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %358 = llvm.fadd %355, %30 : vector<8xf32>
      %359 = llvm.fdiv %357, %358 : vector<8xf32>
      %360 = llvm.fmul %117, %359 : vector<8xf32>
      %361 = kernel.instruction "fcmp olt"(%334, %360) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %362 = kernel.instruction "fcmp une"(%334, %334) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %363 = llvm.or %361, %362 : vector<8xi1>
      %364 = kernel.instruction "select"(%363, %334, %360) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %365 = kernel.instruction "fcmp ogt"(%15, %364) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %366 = kernel.instruction "select"(%365, %15, %364) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %367 = llvm.fadd %328, %366 : vector<8xf32>
      %368 = llvm.fmul %117, %117 : vector<8xf32>
      %369 = llvm.fadd %368, %30 : vector<8xf32>
      %370 = llvm.bitcast %369 : vector<8xf32> to vector<8xi32>
      %371 = llvm.sub %370, %83 : vector<8xi32>
      %372 = llvm.icmp "ult" %371, %84 : vector<8xi32>
      %373 = llvm.bitcast %369 : vector<8xf32> to vector<8xi32>
      %374 = llvm.sub %373, %85 : vector<8xi32>
      %375 = llvm.ashr %374, %31 : vector<8xi32>
      %376 = llvm.shl %375, %31 : vector<8xi32>
      %377 = llvm.sub %373, %376 : vector<8xi32>
      %378 = llvm.bitcast %377 : vector<8xi32> to vector<8xf32>
      %379 = llvm.fsub %378, %30 : vector<8xf32>
      %380 = llvm.sitofp %375 : vector<8xi32> to vector<8xf32>
      %381 = llvm.fadd %379, %43 : vector<8xf32>
      %382 = llvm.fdiv %379, %381 : vector<8xf32>
      %383 = llvm.fmul %382, %382 : vector<8xf32>
      %384 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%86, %383, %87) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %385 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%384, %383, %88) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %386 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%385, %383, %89) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %387 = llvm.fneg %379 : vector<8xf32>
      %388 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%386, %383, %387) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %389 = llvm.fmul %380, %90 : vector<8xf32>
      %390 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%382, %388, %389) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %391 = llvm.fadd %390, %379 : vector<8xf32>
      %392 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%380, %91, %391) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %393 = llvm.xor %372, %92 : vector<8xi1>
      %394 = llvm.call_intrinsic "llvm.vector.reduce.or.v8i1"(%393) : (vector<8xi1>) -> i1
      llvm.cond_br %394, ^bb14, ^bb15(%392 : vector<8xf32>)
    ^bb14:
      %395 = kernel.instruction "fcmp olt"(%369, %93) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %396 = kernel.instruction "select"(%395, %95, %30) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %397 = llvm.fmul %369, %396 : vector<8xf32>
      %398 = kernel.instruction "fcmp oeq"(%369, %15) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %399 = kernel.instruction "fcmp olt"(%369, %15) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %400 = kernel.instruction "select"(%399, %97, %369) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %401 = kernel.instruction "select"(%398, %14, %400) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %402 = kernel.instruction "fcmp ogt"(%369, %15) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %403 = kernel.instruction "fcmp olt"(%369, %99) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %404 = llvm.and %402, %403 : vector<8xi1>
      %405 = kernel.instruction "select"(%395, %100, %15) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %406 = llvm.bitcast %397 : vector<8xf32> to vector<8xi32>
      %407 = llvm.sub %406, %85 : vector<8xi32>
      %408 = llvm.ashr %407, %31 : vector<8xi32>
      %409 = llvm.shl %408, %31 : vector<8xi32>
      %410 = llvm.sub %406, %409 : vector<8xi32>
      %411 = llvm.bitcast %410 : vector<8xi32> to vector<8xf32>
      %412 = llvm.fsub %411, %30 : vector<8xf32>
      %413 = llvm.sitofp %408 : vector<8xi32> to vector<8xf32>
      %414 = llvm.fsub %413, %405 : vector<8xf32>
      %415 = llvm.fadd %412, %43 : vector<8xf32>
      %416 = llvm.fdiv %412, %415 : vector<8xf32>
      %417 = llvm.fmul %416, %416 : vector<8xf32>
      %418 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%86, %417, %87) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %419 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%418, %417, %88) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %420 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%419, %417, %89) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %421 = llvm.fneg %412 : vector<8xf32>
      %422 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%420, %417, %421) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %423 = llvm.fmul %414, %90 : vector<8xf32>
      %424 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%416, %422, %423) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %425 = llvm.fadd %424, %412 : vector<8xf32>
      %426 = llvm.call_intrinsic "llvm.fmuladd.v8f32"(%414, %91, %425) : (vector<8xf32>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %427 = kernel.instruction "select"(%404, %426, %401) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %428 = kernel.instruction "select"(%393, %427, %392) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      llvm.br ^bb15(%428 : vector<8xf32>)
    ^bb15(%429: vector<8xf32>):
      %430 = llvm.fdiv %30, %429 : vector<8xf32>
      %431 = llvm.fmul %430, %101 : vector<8xf32>
      %432 = llvm.fadd %367, %431 : vector<8xf32>
      %433 = kernel.instruction "fcmp ogt"(%111, %432) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %434 = kernel.instruction "fcmp une"(%111, %111) : (vector<8xf32>, vector<8xf32>) -> vector<8xi1>
      %435 = llvm.or %433, %434 : vector<8xi1>
      %436 = kernel.instruction "select"(%435, %111, %432) : (vector<8xi1>, vector<8xf32>, vector<8xf32>) -> vector<8xf32>
      %437 = llvm.fadd %112, %432 : vector<8xf32>
      %438 = llvm.add %110, %56 : i64
      %439 = llvm.icmp "slt" %438, %102 : i64
      llvm.cond_br %439, ^bb3(%438, %436, %437 : i64, vector<8xf32>, vector<8xf32>), ^bb16(%438, %436, %437 : i64, vector<8xf32>, vector<8xf32>)
    ^bb16(%440: i64, %441: vector<8xf32>, %442: vector<8xf32>):
      %443 = llvm.fdiv %442, %78 : vector<8xf32>
      %444 = llvm.mul %109, %19 : i64
      %445 = llvm.getelementptr %104[%444] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %441, %445 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %446 = llvm.mul %109, %19 : i64
      %447 = llvm.getelementptr %107[%446] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %443, %447 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %448 = llvm.add %109, %56 : i64
      %449 = llvm.icmp "slt" %448, %2 : i64
      llvm.cond_br %449, ^bb2(%448 : i64), ^bb17(%448 : i64)
    ^bb17(%450: i64):
      llvm.return
    }
    llvm.func @share(%451: !llvm.ptr) {
      %452 = llvm.mlir.constant(24) : i64
      %453 = llvm.getelementptr %451[%452] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %454 = llvm.load %453 {alignment = 8 : i64} : !llvm.ptr -> i64
      %455 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %456 = llvm.call @omp_get_thread_num() : () -> i32
      %457 = llvm.sext %456 : i32 to i64
      %458 = llvm.call @omp_get_num_threads() : () -> i32
      %459 = llvm.sext %458 : i32 to i64
      %460 = llvm.add %457, %455 : i64
      %461 = llvm.mul %454, %457 : i64
      %462 = llvm.udiv %461, %459 : i64
      %463 = llvm.mul %454, %460 : i64
      %464 = llvm.udiv %463, %459 : i64
      llvm.call @work(%451, %462, %464) : (!llvm.ptr, i64, i64) -> ()
      llvm.return
    }
    llvm.func @entry_c920c61497a1(%465: !llvm.ptr) -> i32 {
      %466 = llvm.mlir.constant(false) : i1
      %467 = llvm.mlir.constant(24) : i64
      %468 = llvm.getelementptr %465[%467] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %469 = llvm.load %468 {alignment = 8 : i64} : !llvm.ptr -> i64
      %470 = llvm.mlir.constant(32) : i64
      %471 = llvm.getelementptr %465[%470] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %472 = llvm.load %471 {alignment = 8 : i64} : !llvm.ptr -> i64
      %473 = llvm.mlir.constant(1) : i64
      %474 = llvm.mlir.constant(100000) : i64
      %475 = llvm.mlir.constant(0 : i32) : i32
      %476 = llvm.mlir.constant(true) : i1
      %477 = llvm.mlir.constant(0) : i64
      llvm.br ^bb1
    ^bb1:
      %478 = llvm.icmp "sgt" %469, %473 : i64
      %479 = llvm.icmp "sge" %472, %474 : i64
      %480 = llvm.and %478, %479 : i1
      llvm.cond_br %480, ^bb2, ^bb3
    ^bb2:
      %481 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%481, %465, %475, %475) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb3
    ^bb3:
      %482 = llvm.xor %480, %476 : i1
      llvm.cond_br %482, ^bb4, ^bb5
    ^bb4:
      llvm.call @work(%465, %477, %469) : (!llvm.ptr, i64, i64) -> ()
      llvm.br ^bb5
    ^bb5:
      llvm.return %475 : i32
    }
  }
  kernel.native @add_a1147aede706 : (!fx.tensor<f32[s41, 2, 8] strides [8, 0, 1]>, !fx.tensor<f32[s41, 1, 8]>) -> !fx.tensor<f32[s41, 2, 8]> numbers <[["i64", s41], ["i64", expr("64*s41")]]> attributes {digest = "639e29959897fab3"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(24) : i64
      %4 = llvm.getelementptr %0[%3] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %5 = llvm.load %4 {alignment = 8 : i64} : !llvm.ptr -> i64
      %6 = llvm.mlir.constant(2) : i64
      %7 = llvm.mlir.constant(0) : i64
      %8 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %9 = llvm.mlir.constant(32) : i64
      %10 = llvm.mlir.constant(8) : i64
      %11 = llvm.getelementptr %0[%10] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %12 = llvm.load %11 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %13 = llvm.mlir.constant(16) : i64
      %14 = llvm.getelementptr %0[%13] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %15 = llvm.load %14 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %16 = llvm.mlir.constant(64) : i64
      %17 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %18 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %18, ^bb2(%1 : i64), ^bb5(%1 : i64)
    ^bb2(%19: i64):
      %20 = llvm.urem %19, %6 : i64
      %21 = llvm.udiv %19, %6 : i64
      %22 = llvm.sub %2, %19 : i64
      %23 = llvm.sub %6, %20 : i64
      %24 = llvm.call_intrinsic "llvm.smin.i64"(%22, %23) : (i64, i64) -> i64
      %25 = llvm.add %20, %24 : i64
      %26 = llvm.icmp "slt" %20, %25 : i64
      llvm.cond_br %26, ^bb3(%20 : i64), ^bb4(%20 : i64)
    ^bb3(%27: i64):
      %28 = llvm.mul %21, %9 : i64
      %29 = llvm.getelementptr %8[%28] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %30 = llvm.load %29 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %31 = llvm.mul %21, %9 : i64
      %32 = llvm.getelementptr %12[%31] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %33 = llvm.load %32 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %34 = llvm.fadd %30, %33 : vector<8xf32>
      %35 = llvm.mul %21, %16 : i64
      %36 = llvm.getelementptr %15[%35] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %37 = llvm.mul %27, %9 : i64
      %38 = llvm.getelementptr %36[%37] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      llvm.store %34, %38 {alignment = 4 : i64} : vector<8xf32>, !llvm.ptr
      %39 = llvm.add %27, %17 : i64
      %40 = llvm.icmp "slt" %39, %25 : i64
      llvm.cond_br %40, ^bb3(%39 : i64), ^bb4(%39 : i64)
    ^bb4(%41: i64):
      %42 = llvm.add %19, %24 : i64
      %43 = llvm.icmp "slt" %42, %2 : i64
      llvm.cond_br %43, ^bb2(%42 : i64), ^bb5(%42 : i64)
    ^bb5(%44: i64):
      llvm.return
    }
    llvm.func @share(%45: !llvm.ptr) {
      %46 = llvm.mlir.constant(24) : i64
      %47 = llvm.getelementptr %45[%46] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %48 = llvm.load %47 {alignment = 8 : i64} : !llvm.ptr -> i64
      %49 = llvm.mlir.constant(2) : i64
      %50 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %51 = llvm.call @omp_get_thread_num() : () -> i32
      %52 = llvm.sext %51 : i32 to i64
      %53 = llvm.call @omp_get_num_threads() : () -> i32
      %54 = llvm.sext %53 : i32 to i64
      %55 = llvm.mul %48, %49 : i64
      %56 = llvm.add %52, %50 : i64
      %57 = llvm.mul %55, %52 : i64
      %58 = llvm.udiv %57, %54 : i64
      %59 = llvm.mul %55, %56 : i64
      %60 = llvm.udiv %59, %54 : i64
      llvm.call @work(%45, %58, %60) : (!llvm.ptr, i64, i64) -> ()
      llvm.return
    }
    llvm.func @entry_3b62cf16a3a7(%61: !llvm.ptr) -> i32 {
      %62 = llvm.mlir.constant(false) : i1
      %63 = llvm.mlir.constant(24) : i64
      %64 = llvm.getelementptr %61[%63] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %65 = llvm.load %64 {alignment = 8 : i64} : !llvm.ptr -> i64
      %66 = llvm.mlir.constant(2) : i64
      %67 = llvm.mlir.constant(32) : i64
      %68 = llvm.getelementptr %61[%67] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %69 = llvm.load %68 {alignment = 8 : i64} : !llvm.ptr -> i64
      %70 = llvm.mlir.constant(1) : i64
      %71 = llvm.mlir.constant(100000) : i64
      %72 = llvm.mlir.constant(0 : i32) : i32
      %73 = llvm.mlir.constant(true) : i1
      %74 = llvm.mlir.constant(0) : i64
      llvm.br ^bb1
    ^bb1:
      %75 = llvm.mul %65, %66 : i64
      %76 = llvm.icmp "sgt" %75, %70 : i64
      %77 = llvm.icmp "sge" %69, %71 : i64
      %78 = llvm.and %76, %77 : i1
      llvm.cond_br %78, ^bb2, ^bb3
    ^bb2:
      %79 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%79, %61, %72, %72) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb3
    ^bb3:
      %80 = llvm.xor %78, %73 : i1
      llvm.cond_br %80, ^bb4, ^bb5
    ^bb4:
      llvm.call @work(%61, %74, %75) : (!llvm.ptr, i64, i64) -> ()
      llvm.br ^bb5
    ^bb5:
      llvm.return %72 : i32
    }
  }
  kernel.native @copy_8f7380d53300 : (!fx.tensor<f32[s41, 3, 8]>) -> !fx.tensor<f16[s41, 3, 8]> numbers <[["i64", expr("24*s41")], ["i64", expr("72*s41")]]> attributes {digest = "a3285d7e536eca29"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(16) : i64
      %4 = llvm.getelementptr %0[%3] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %5 = llvm.load %4 {alignment = 8 : i64} : !llvm.ptr -> i64
      %6 = llvm.mlir.constant(1023) : i64
      %7 = llvm.mlir.constant(1024) : i64
      %8 = llvm.mlir.constant(32) : i64
      %9 = llvm.mlir.constant(0) : i64
      %10 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %11 = llvm.mlir.constant(4) : i64
      %12 = llvm.mlir.constant(8) : i64
      %13 = llvm.getelementptr %0[%12] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %14 = llvm.load %13 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %15 = llvm.mlir.constant(2) : i64
      %16 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %17 = llvm.add %5, %6 : i64
      %18 = llvm.udiv %17, %7 : i64
      %19 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %19, ^bb2(%1 : i64), ^bb7(%1 : i64)
    ^bb2(%20: i64):
      %21 = llvm.mul %20, %7 : i64
      %22 = llvm.sub %5, %21 : i64
      %23 = llvm.call_intrinsic "llvm.smin.i64"(%22, %7) : (i64, i64) -> i64
      %24 = llvm.udiv %23, %8 : i64
      %25 = llvm.mul %24, %8 : i64
      %26 = llvm.icmp "slt" %9, %25 : i64
      llvm.cond_br %26, ^bb3(%9 : i64), ^bb4(%9 : i64)
    ^bb3(%27: i64):
      %28 = llvm.add %21, %27 : i64
      %29 = llvm.mul %28, %11 : i64
      %30 = llvm.getelementptr %10[%29] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %31 = llvm.load %30 {alignment = 4 : i64} : !llvm.ptr -> vector<32xf32>
      %32 = llvm.fptrunc %31 : vector<32xf32> to vector<32xf16>
      %33 = llvm.fpext %32 : vector<32xf16> to vector<32xf32>
      %34 = llvm.mul %28, %15 : i64
      %35 = llvm.getelementptr %14[%34] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %36 = llvm.fptrunc %33 : vector<32xf32> to vector<32xf16>
      llvm.store %36, %35 {alignment = 2 : i64} : vector<32xf16>, !llvm.ptr
      %37 = llvm.add %27, %8 : i64
      %38 = llvm.icmp "slt" %37, %25 : i64
      llvm.cond_br %38, ^bb3(%37 : i64), ^bb4(%37 : i64)
    ^bb4(%39: i64):
      %40 = llvm.icmp "slt" %25, %23 : i64
      llvm.cond_br %40, ^bb5(%25 : i64), ^bb6(%25 : i64)
    ^bb5(%41: i64):
      %42 = llvm.add %21, %41 : i64
      %43 = llvm.mul %42, %11 : i64
      %44 = llvm.getelementptr %10[%43] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %45 = llvm.load %44 {alignment = 4 : i64} : !llvm.ptr -> vector<8xf32>
      %46 = llvm.fptrunc %45 : vector<8xf32> to vector<8xf16>
      %47 = llvm.fpext %46 : vector<8xf16> to vector<8xf32>
      %48 = llvm.mul %42, %15 : i64
      %49 = llvm.getelementptr %14[%48] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %50 = llvm.fptrunc %47 : vector<8xf32> to vector<8xf16>
      llvm.store %50, %49 {alignment = 2 : i64} : vector<8xf16>, !llvm.ptr
      %51 = llvm.add %41, %12 : i64
      %52 = llvm.icmp "slt" %51, %23 : i64
      llvm.cond_br %52, ^bb5(%51 : i64), ^bb6(%51 : i64)
    ^bb6(%53: i64):
      %54 = llvm.add %20, %16 : i64
      %55 = llvm.icmp "slt" %54, %2 : i64
      llvm.cond_br %55, ^bb2(%54 : i64), ^bb7(%54 : i64)
    ^bb7(%56: i64):
      llvm.return
    }
    llvm.func @share(%57: !llvm.ptr) {
      %58 = llvm.mlir.constant(16) : i64
      %59 = llvm.getelementptr %57[%58] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %60 = llvm.load %59 {alignment = 8 : i64} : !llvm.ptr -> i64
      %61 = llvm.mlir.constant(1023) : i64
      %62 = llvm.mlir.constant(1024) : i64
      %63 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %64 = llvm.call @omp_get_thread_num() : () -> i32
      %65 = llvm.sext %64 : i32 to i64
      %66 = llvm.call @omp_get_num_threads() : () -> i32
      %67 = llvm.sext %66 : i32 to i64
      %68 = llvm.add %60, %61 : i64
      %69 = llvm.udiv %68, %62 : i64
      %70 = llvm.add %65, %63 : i64
      %71 = llvm.mul %69, %65 : i64
      %72 = llvm.udiv %71, %67 : i64
      %73 = llvm.mul %69, %70 : i64
      %74 = llvm.udiv %73, %67 : i64
      llvm.call @work(%57, %72, %74) : (!llvm.ptr, i64, i64) -> ()
      llvm.return
    }
    llvm.func @entry_c5c131e92780(%75: !llvm.ptr) -> i32 {
      %76 = llvm.mlir.constant(false) : i1
      %77 = llvm.mlir.constant(16) : i64
      %78 = llvm.getelementptr %75[%77] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %79 = llvm.load %78 {alignment = 8 : i64} : !llvm.ptr -> i64
      %80 = llvm.mlir.constant(1023) : i64
      %81 = llvm.mlir.constant(1024) : i64
      %82 = llvm.mlir.constant(24) : i64
      %83 = llvm.getelementptr %75[%82] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %84 = llvm.load %83 {alignment = 8 : i64} : !llvm.ptr -> i64
      %85 = llvm.mlir.constant(1) : i64
      %86 = llvm.mlir.constant(100000) : i64
      %87 = llvm.mlir.constant(0 : i32) : i32
      %88 = llvm.mlir.constant(true) : i1
      %89 = llvm.mlir.constant(0) : i64
      llvm.br ^bb1
    ^bb1:
      %90 = llvm.add %79, %80 : i64
      %91 = llvm.udiv %90, %81 : i64
      %92 = llvm.icmp "sgt" %91, %85 : i64
      %93 = llvm.icmp "sge" %84, %86 : i64
      %94 = llvm.and %92, %93 : i1
      llvm.cond_br %94, ^bb2, ^bb3
    ^bb2:
      %95 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%95, %75, %87, %87) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb3
    ^bb3:
      %96 = llvm.xor %94, %88 : i1
      llvm.cond_br %96, ^bb4, ^bb5
    ^bb4:
      llvm.call @work(%75, %89, %91) : (!llvm.ptr, i64, i64) -> ()
      llvm.br ^bb5
    ^bb5:
      llvm.return %87 : i32
    }
  }
  kernel.native @gt_eq_le_bitwise_or_8d1408529051 : (!fx.tensor<i64[s41, 3]>) -> (!fx.tensor<bool[s41, 3]>, !fx.tensor<bool[s41, 3]>) numbers <[["i64", expr("3*s41")], ["i64", expr("18*s41")]]> attributes {digest = "3438b157baf4313b"} {
    llvm.func @omp_get_thread_num() -> i32
    llvm.func @omp_get_num_threads() -> i32
    llvm.func @GOMP_parallel(!llvm.ptr, !llvm.ptr, i32, i32)
    llvm.func @work(%0: !llvm.ptr, %1: i64, %2: i64) {
      %3 = llvm.mlir.constant(24) : i64
      %4 = llvm.getelementptr %0[%3] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %5 = llvm.load %4 {alignment = 8 : i64} : !llvm.ptr -> i64
      %6 = llvm.mlir.constant(1023) : i64
      %7 = llvm.mlir.constant(1024) : i64
      %8 = llvm.mlir.constant(1) : i64
      %9 = llvm.mlir.constant(0) : i64
      %10 = llvm.mlir.constant(32) : i64
      %11 = llvm.load %0 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %12 = llvm.mlir.constant(8) : i64
      %13 = llvm.mlir.constant(dense<1> : vector<32xi64>) : vector<32xi64>
      %14 = llvm.mlir.constant(dense<0> : vector<32xi64>) : vector<32xi64>
      %15 = llvm.getelementptr %0[%12] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %16 = llvm.load %15 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %17 = llvm.mlir.constant(16) : i64
      %18 = llvm.getelementptr %0[%17] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %19 = llvm.load %18 {alignment = 8 : i64} : !llvm.ptr -> !llvm.ptr
      %20 = llvm.mlir.constant(dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>) : vector<8xi32>
      %21 = llvm.mlir.constant(dense<0> : vector<8xi32>) : vector<8xi32>
      %22 = llvm.mlir.constant(dense<0> : vector<8xi64>) : vector<8xi64>
      %23 = llvm.mlir.constant(8 : i32) : i32
      %24 = llvm.mlir.constant(dense<1> : vector<8xi64>) : vector<8xi64>
      %25 = llvm.mlir.constant(1 : i32) : i32
      llvm.br ^bb1
    ^bb1:
      %26 = llvm.add %5, %6 : i64
      %27 = llvm.udiv %26, %7 : i64
      %28 = llvm.icmp "slt" %1, %2 : i64
      llvm.cond_br %28, ^bb2(%1 : i64), ^bb7(%1 : i64)
    ^bb2(%29: i64):
      %30 = llvm.mul %29, %7 : i64
      %31 = llvm.sub %5, %30 : i64
      %32 = llvm.call_intrinsic "llvm.smin.i64"(%31, %7) : (i64, i64) -> i64
      %33 = llvm.udiv %32, %10 : i64
      %34 = llvm.mul %33, %10 : i64
      %35 = llvm.icmp "slt" %9, %34 : i64
      llvm.cond_br %35, ^bb3(%9 : i64), ^bb4(%9 : i64)
    ^bb3(%36: i64):
      %37 = llvm.add %30, %36 : i64
      %38 = llvm.mul %37, %12 : i64
      %39 = llvm.getelementptr %11[%38] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %40 = llvm.load %39 {alignment = 8 : i64} : !llvm.ptr -> vector<32xi64>
      %41 = llvm.icmp "sgt" %40, %13 : vector<32xi64>
      %42 = llvm.icmp "eq" %40, %13 : vector<32xi64>
      %43 = llvm.icmp "sle" %40, %14 : vector<32xi64>
      %44 = llvm.or %42, %43 : vector<32xi1>
      %45 = llvm.getelementptr %16[%37] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %46 = llvm.zext %41 : vector<32xi1> to vector<32xi8>
      llvm.store %46, %45 {alignment = 1 : i64} : vector<32xi8>, !llvm.ptr
      %47 = llvm.getelementptr %19[%37] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %48 = llvm.zext %44 : vector<32xi1> to vector<32xi8>
      llvm.store %48, %47 {alignment = 1 : i64} : vector<32xi8>, !llvm.ptr
      %49 = llvm.add %36, %10 : i64
      %50 = llvm.icmp "slt" %49, %34 : i64
      llvm.cond_br %50, ^bb3(%49 : i64), ^bb4(%49 : i64)
    ^bb4(%51: i64):
      %52 = llvm.icmp "slt" %34, %32 : i64
      llvm.cond_br %52, ^bb5(%34 : i64), ^bb6(%34 : i64)
    ^bb5(%53: i64):
      %54 = llvm.sub %32, %53 : i64
      %55 = llvm.trunc %54 : i64 to i32
      %56 = llvm.insertelement %55, %21[%9 : i64] : vector<8xi32>
      %57 = llvm.shufflevector %56, %56 [0, 0, 0, 0, 0, 0, 0, 0] : vector<8xi32>
      %58 = llvm.icmp "slt" %20, %57 : vector<8xi32>
      %59 = llvm.add %30, %53 : i64
      %60 = llvm.mul %59, %12 : i64
      %61 = llvm.getelementptr %11[%60] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %62 = llvm.call_intrinsic "llvm.masked.load.v8i64.p0"(%61, %23, %58, %22) : (!llvm.ptr, i32, vector<8xi1>, vector<8xi64>) -> vector<8xi64>
      %63 = llvm.icmp "sgt" %62, %24 : vector<8xi64>
      %64 = llvm.icmp "eq" %62, %24 : vector<8xi64>
      %65 = llvm.icmp "sle" %62, %22 : vector<8xi64>
      %66 = llvm.or %64, %65 : vector<8xi1>
      %67 = llvm.getelementptr %16[%59] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %68 = llvm.zext %63 : vector<8xi1> to vector<8xi8>
      llvm.call_intrinsic "llvm.masked.store.v8i8.p0"(%68, %67, %25, %58) : (vector<8xi8>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %69 = llvm.getelementptr %19[%59] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %70 = llvm.zext %66 : vector<8xi1> to vector<8xi8>
      llvm.call_intrinsic "llvm.masked.store.v8i8.p0"(%70, %69, %25, %58) : (vector<8xi8>, !llvm.ptr, i32, vector<8xi1>) -> ()
      %71 = llvm.add %53, %12 : i64
      %72 = llvm.icmp "slt" %71, %32 : i64
      llvm.cond_br %72, ^bb5(%71 : i64), ^bb6(%71 : i64)
    ^bb6(%73: i64):
      %74 = llvm.add %29, %8 : i64
      %75 = llvm.icmp "slt" %74, %2 : i64
      llvm.cond_br %75, ^bb2(%74 : i64), ^bb7(%74 : i64)
    ^bb7(%76: i64):
      llvm.return
    }
    llvm.func @share(%77: !llvm.ptr) {
      %78 = llvm.mlir.constant(24) : i64
      %79 = llvm.getelementptr %77[%78] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %80 = llvm.load %79 {alignment = 8 : i64} : !llvm.ptr -> i64
      %81 = llvm.mlir.constant(1023) : i64
      %82 = llvm.mlir.constant(1024) : i64
      %83 = llvm.mlir.constant(1) : i64
      llvm.br ^bb1
    ^bb1:
      %84 = llvm.call @omp_get_thread_num() : () -> i32
      %85 = llvm.sext %84 : i32 to i64
      %86 = llvm.call @omp_get_num_threads() : () -> i32
      %87 = llvm.sext %86 : i32 to i64
      %88 = llvm.add %80, %81 : i64
      %89 = llvm.udiv %88, %82 : i64
      %90 = llvm.add %85, %83 : i64
      %91 = llvm.mul %89, %85 : i64
      %92 = llvm.udiv %91, %87 : i64
      %93 = llvm.mul %89, %90 : i64
      %94 = llvm.udiv %93, %87 : i64
      llvm.call @work(%77, %92, %94) : (!llvm.ptr, i64, i64) -> ()
      llvm.return
    }
    llvm.func @entry_ae531885a2e3(%95: !llvm.ptr) -> i32 {
      %96 = llvm.mlir.constant(false) : i1
      %97 = llvm.mlir.constant(24) : i64
      %98 = llvm.getelementptr %95[%97] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %99 = llvm.load %98 {alignment = 8 : i64} : !llvm.ptr -> i64
      %100 = llvm.mlir.constant(1023) : i64
      %101 = llvm.mlir.constant(1024) : i64
      %102 = llvm.mlir.constant(32) : i64
      %103 = llvm.getelementptr %95[%102] : (!llvm.ptr, i64) -> !llvm.ptr, i8
      %104 = llvm.load %103 {alignment = 8 : i64} : !llvm.ptr -> i64
      %105 = llvm.mlir.constant(1) : i64
      %106 = llvm.mlir.constant(100000) : i64
      %107 = llvm.mlir.constant(0 : i32) : i32
      %108 = llvm.mlir.constant(true) : i1
      %109 = llvm.mlir.constant(0) : i64
      llvm.br ^bb1
    ^bb1:
      %110 = llvm.add %99, %100 : i64
      %111 = llvm.udiv %110, %101 : i64
      %112 = llvm.icmp "sgt" %111, %105 : i64
      %113 = llvm.icmp "sge" %104, %106 : i64
      %114 = llvm.and %112, %113 : i1
      llvm.cond_br %114, ^bb2, ^bb3
    ^bb2:
      %115 = llvm.mlir.addressof @share : !llvm.ptr
      llvm.call @GOMP_parallel(%115, %95, %107, %107) : (!llvm.ptr, !llvm.ptr, i32, i32) -> ()
      llvm.br ^bb3
    ^bb3:
      %116 = llvm.xor %114, %108 : i1
      llvm.cond_br %116, ^bb4, ^bb5
    ^bb4:
      llvm.call @work(%95, %109, %111) : (!llvm.ptr, i64, i64) -> ()
      llvm.br ^bb5
    ^bb5:
      llvm.return %107 : i32
    }
  }
}

