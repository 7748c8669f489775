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
  kernel.loop @sin_8453fe874a60(%0: !fx.tensor<f32[4]>) -> !fx.tensor<f32[4]> {
    %1 = fx.sin(%0) : !fx.tensor<f32[4]>
    kernel.yield(%1)
  }
  kernel.loop @cos_2ca617c3e080(%0: !fx.tensor<f32[4]>) -> !fx.tensor<f32[4]> {
    %1 = fx.cos(%0) : !fx.tensor<f32[4]>
    kernel.yield(%1)
  }
  kernel.loop @group_norm_silu_3fe6ea4c1135(%0: !fx.tensor<f32[s41, 4, 6, 6] strides [144, 1, 24, 4]>, %1: !fx.tensor<f32[4]>, %2: !fx.tensor<f32[4]>) -> !fx.tensor<f32[s41, 4, 6, 6] strides [144, 1, 24, 4]> {
    %3 = fx.group_norm(%0, %1, %2, groups = 2, eps = 1.0e-05) : !fx.tensor<f32[s41, 4, 6, 6]>
    %4 = fx.silu(%3) : !fx.tensor<f32[s41, 4, 6, 6]>
    kernel.yield(%4)
  }
  kernel.loop @constant_7aa3c57032dc() -> !fx.tensor<f32[1, s41, 4]> {
    %0 = fx.constant([0]) : !fx.tensor<f32[1, s41, 4]>
    kernel.yield(%0)
  }
  kernel.loop @add_sum_6db3e7867252(%0: !fx.tensor<f32[s41, 4, 3, 3] strides [36, 1, 12, 4]>, %1: !fx.tensor<f32[s41, 4, 3, 3] strides [36, 1, 12, 4]>) -> !fx.tensor<f32[s41, 4, 3, 3]>, !fx.tensor<f32[1, 4, 1, 1]> {
    %2 = fx.add(%0, %1) : !fx.tensor<f32[s41, 4, 3, 3]>
    %3 = fx.sum(%2, dims = [0, 2, 3]) : !fx.tensor<f32[1, 4, 1, 1]>
    kernel.yield(%2, %3)
  }
  kernel.loop @add_57f957b9454d(%0: !fx.tensor<f32[2]>, %1: !fx.tensor<f32[2]>) -> !fx.tensor<f32[2]> {
    %2 = fx.add(%0, %1) : !fx.tensor<f32[2]>
    kernel.yield(%2)
  }
  kernel.loop @embedding_layer_norm_mul_1b0f93f3db23(%0: !fx.tensor<f32[5, 4]>, %1: !fx.tensor<i64[s41, 3]>, %2: !fx.tensor<f32[4]>, %3: !fx.tensor<f32[4]>, %4: !fx.tensor<f32[4]>) -> !fx.tensor<f32[s41, 3, 4]>, !fx.tensor<f32[s41, 3, 4] strides [24, 8, 1]> {
    %5 = fx.embedding(%0, %1) : !fx.tensor<f32[s41, 3, 4]>
    %6 = fx.layer_norm(%5, %2, %3, eps = 1.0e-05) : !fx.tensor<f32[s41, 3, 4]>
    %7 = fx.mul(%6, %4) : !fx.tensor<f32[s41, 3, 4]>
    kernel.yield(%6, %7)
  }
  kernel.row_attention @attention_cedf9b8df53f(%0: !fx.tensor<f32[s41, 1, 3, 4]>, %1: !fx.tensor<f32[s41, 1, 3, 4]>, %2: !fx.tensor<f32[s41, 1, 3, 4]>) -> !fx.tensor<f32[s41, 1, 3, 4]> {
    %3 = fx.attention(%0, %1, %2, scale = 0.5, causal = true) : !fx.tensor<f32[s41, 1, 3, 4]>
    kernel.yield(%3)
  }
  kernel.loop @softmax_b9addc2888a7(%0: !fx.tensor<f32[s41, 3, 3]>) -> !fx.tensor<f32[s41, 3, 3]> {
    %1 = fx.softmax(%0, dim = 1, log = true) : !fx.tensor<f32[s41, 3, 3]>
    kernel.yield(%1)
  }
  kernel.loop @softmax_add_0196f2285131(%0: !fx.tensor<f32[s41, 3, 3]>, %1: !fx.tensor<f32[s41, 3, 3]>) -> !fx.tensor<f32[s41, 3, 3]> {
    %2 = fx.softmax(%0, dim = 2) : !fx.tensor<f32[s41, 3, 3]>
    %3 = fx.add(%2, %1) : !fx.tensor<f32[s41, 3, 3]>
    kernel.yield(%3)
  }
  kernel.loop @copy_6a88720f5536(%0: !fx.tensor<f32[s41, 3, 4] strides [4, "4*s41", 1]>) -> !fx.tensor<f32[s41, 3, 4] strides [24, 8, 1]> {
    %1 = fx.copy(%0) : !fx.tensor<f32[s41, 3, 4]>
    kernel.yield(%1)
  }
  kernel.loop @copy_3ed083defb8c(%0: !fx.tensor<f32[s41, 3, 4]>) -> !fx.tensor<bf16[s41, 3, 4]> {
    %1 = fx.copy(%0) : !fx.tensor<bf16[s41, 3, 4]>
    kernel.yield(%1)
  }
  kernel.linear @linear_add_8127fbb296d0(%0: !fx.tensor<bf16["3*s41", 4]>, %1: !fx.tensor<bf16[1, 4, 16]>, %2: !fx.tensor<bf16[1, 4]>) -> !fx.tensor<bf16["3*s41", 4]> {
    %3 = kernel.unpack(%1) : !fx.tensor<bf16[4, 4]>
    %4 = fx.linear(%0, %3) : !fx.tensor<bf16["3*s41", 4]>
    %5 = fx.add(%4, %2) : !fx.tensor<bf16["3*s41", 4]>
    kernel.yield(%5)
  }
  kernel.loop @sum_5a20d60d2472(%0: !fx.tensor<f32[s41, 4, 3, 3]>) -> !fx.tensor<f32[1, 1, 1, 1]> {
    %1 = fx.sum(%0, dims = [0, 1, 2, 3]) : !fx.tensor<f32[1, 1, 1, 1]>
    kernel.yield(%1)
  }
  kernel.loop @gt_02c1db616034(%0: !fx.tensor<f32[]>) -> !fx.tensor<bool[]> {
    %1 = fx.gt(%0, 0) : !fx.tensor<bool[]>
    kernel.yield(%1)
  }
  kernel.loop @log_reciprocal_amax_mean_f4dfd71e5466(%0: !fx.tensor<f32[s41, 3, 8]>) -> !fx.tensor<f32[s41, 1, 8]>, !fx.tensor<f32[s41, 1, 8]> {
    %1 = fx.gt(%0, 0) : !fx.tensor<bool[s41, 3, 8]>
    %2 = fx.abs(%0) : !fx.tensor<f32[s41, 3, 8]>
    %3 = fx.sqrt(%2) : !fx.tensor<f32[s41, 3, 8]>
    %4 = fx.exp(%0) : !fx.tensor<f32[s41, 3, 8]>
    %5 = fx.where(%1, %3, %4) : !fx.tensor<f32[s41, 3, 8]>
    %6 = fx.clamp(%5, 0.1, 1.5) : !fx.tensor<f32[s41, 3, 8]>
    %7 = fx.sigmoid(%0) : !fx.tensor<f32[s41, 3, 8]>
    %8 = fx.tanh(%0) : !fx.tensor<f32[s41, 3, 8]>
    %9 = fx.pow(%8, 2) : !fx.tensor<f32[s41, 3, 8]>
    %10 = fx.add(%9, 1) : !fx.tensor<f32[s41, 3, 8]>
    %11 = fx.rsqrt(%10) : !fx.tensor<f32[s41, 3, 8]>
    %12 = fx.div(%7, %11) : !fx.tensor<f32[s41, 3, 8]>
    %13 = fx.sub(%6, %12) : !fx.tensor<f32[s41, 3, 8]>
    %14 = fx.sin(%0) : !fx.tensor<f32[s41, 3, 8]>
    %15 = fx.cos(%0) : !fx.tensor<f32[s41, 3, 8]>
    %16 = fx.mul(%14, %15) : !fx.tensor<f32[s41, 3, 8]>
    %17 = fx.add(%13, %16) : !fx.tensor<f32[s41, 3, 8]>
    %18 = fx.neg(%0) : !fx.tensor<f32[s41, 3, 8]>
    %19 = fx.erf(%18) : !fx.tensor<f32[s41, 3, 8]>
    %20 = fx.add(%17, %19) : !fx.tensor<f32[s41, 3, 8]>
    %21 = fx.leaky_relu(%0, 0.01) : !fx.tensor<f32[s41, 3, 8]>
    %22 = fx.maximum(%20, %21) : !fx.tensor<f32[s41, 3, 8]>
    %23 = fx.hardsigmoid(%0) : !fx.tensor<f32[s41, 3, 8]>
    %24 = fx.gelu_tanh(%0) : !fx.tensor<f32[s41, 3, 8]>
    %25 = fx.minimum(%23, %24) : !fx.tensor<f32[s41, 3, 8]>
    %26 = fx.relu(%25) : !fx.tensor<f32[s41, 3, 8]>
    %27 = fx.add(%22, %26) : !fx.tensor<f32[s41, 3, 8]>
    %28 = fx.mul(%0, %0) : !fx.tensor<f32[s41, 3, 8]>
    %29 = fx.add(%28, 1) : !fx.tensor<f32[s41, 3, 8]>
    %30 = fx.log(%29) : !fx.tensor<f32[s41, 3, 8]>
    %31 = fx.reciprocal(%30) : !fx.tensor<f32[s41, 3, 8]>
    %32 = fx.mul(%31, 0.001) : !fx.tensor<f32[s41, 3, 8]>
    %33 = fx.add(%27, %32) : !fx.tensor<f32[s41, 3, 8]>
    %34 = fx.amax(%33, dims = [1]) : !fx.tensor<f32[s41, 1, 8]>
    %35 = fx.mean(%33, dims = [1]) : !fx.tensor<f32[s41, 1, 8]>
    kernel.yield(%34, %35)
  }
  kernel.loop @add_a1147aede706(%0: !fx.tensor<f32[s41, 2, 8] strides [8, 0, 1]>, %1: !fx.tensor<f32[s41, 1, 8]>) -> !fx.tensor<f32[s41, 2, 8]> {
    %2 = fx.add(%0, %1) : !fx.tensor<f32[s41, 2, 8]>
    kernel.yield(%2)
  }
  kernel.loop @copy_8f7380d53300(%0: !fx.tensor<f32[s41, 3, 8]>) -> !fx.tensor<f16[s41, 3, 8]> {
    %1 = fx.copy(%0) : !fx.tensor<f16[s41, 3, 8]>
    kernel.yield(%1)
  }
  kernel.loop @gt_eq_le_bitwise_or_8d1408529051(%0: !fx.tensor<i64[s41, 3]>) -> !fx.tensor<bool[s41, 3]>, !fx.tensor<bool[s41, 3]> {
    %1 = fx.gt(%0, 1) : !fx.tensor<bool[s41, 3]>
    %2 = fx.eq(%0, 1) : !fx.tensor<bool[s41, 3]>
    %3 = fx.le(%0, 0) : !fx.tensor<bool[s41, 3]>
    %4 = fx.bitwise_or(%2, %3) : !fx.tensor<bool[s41, 3]>
    kernel.yield(%1, %4)
  }
}

