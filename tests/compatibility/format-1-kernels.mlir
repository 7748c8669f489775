builtin.module {
  func.func @main(%c_weight: !fx.tensor<f32[32, 32, 3, 3]> {fx.weight = "c.weight"}, %c_bias: !fx.tensor<f32[32]> {fx.weight = "c.bias"}, %d_0_weight: !fx.tensor<f32[32, 8, 1, 1]> {fx.weight = "d.0.weight"}, %d_0_bias: !fx.tensor<f32[32]> {fx.weight = "d.0.bias"}, %d_2_weight: !fx.tensor<f32[32, 1, 3, 3]> {fx.weight = "d.2.weight"}, %d_2_bias: !fx.tensor<f32[32]> {fx.weight = "d.2.bias"}, %d_4_weight: !fx.tensor<f32[8, 32, 1, 1]> {fx.weight = "d.4.weight"}, %d_4_bias: !fx.tensor<f32[8]> {fx.weight = "d.4.bias"}, %l_weight: !fx.tensor<f32[136, 136]> {fx.weight = "l.weight"}, %l_bias: !fx.tensor<f32[136]> {fx.weight = "l.bias"}, %a: !fx.tensor<f32[1, 32, 16, 16]> {fx.name = "a"}, %b: !fx.tensor<f32[1, 8, 40, 40]> {fx.name = "b"}, %t: !fx.tensor<f32[16, 136]> {fx.name = "t"}) -> (!fx.tensor<f32[1, 32, 16, 16]>, !fx.tensor<f32[1, 8, 40, 40]>, !fx.tensor<f32[1, 1, 16, 136]>, !fx.tensor<f32[1, 1, 1, 136]>) {
    %0 = fx.linear(%t, %l_weight, %l_bias) : !fx.tensor<f32[16, 136]>
    %1 = fx.gelu(%0) : !fx.tensor<f32[16, 136]>
    %2 = fx.reshape(%1) : !fx.tensor<f32[1, 1, 16, 136]>
    %3 = fx.conv(%a, %c_weight, %c_bias, pad_before = [1, 1], pad_after = [1, 1]) : !fx.tensor<f32[1, 32, 16, 16]>
    %4 = fx.relu(%3) : !fx.tensor<f32[1, 32, 16, 16]>
    %5 = fx.conv(%b, %d_0_weight, %d_0_bias) : !fx.tensor<f32[1, 32, 40, 40]>
    %6 = fx.clamp(%5, 0.0, 6.0) : !fx.tensor<f32[1, 32, 40, 40]>
    %7 = fx.conv(%6, %d_2_weight, %d_2_bias, pad_before = [1, 1], pad_after = [1, 1], groups = 32) : !fx.tensor<f32[1, 32, 40, 40]>
    %8 = fx.clamp(%7, 0.0, 6.0) : !fx.tensor<f32[1, 32, 40, 40]>
    %9 = fx.conv(%8, %d_4_weight, %d_4_bias) : !fx.tensor<f32[1, 8, 40, 40]>
    %10 = fx.attention(%2, %2, %2, scale = 0.08574929257125442, causal = true) : !fx.tensor<f32[1, 1, 16, 136]>
    %11 = fx.slice(%2, dim = 2) : !fx.tensor<f32[1, 1, 1, 136]>
    %12 = fx.attention(%11, %2, %2, scale = 0.08574929257125442) : !fx.tensor<f32[1, 1, 1, 136]>
    func.return %4, %9, %10, %12 : !fx.tensor<f32[1, 32, 16, 16]>, !fx.tensor<f32[1, 8, 40, 40]>, !fx.tensor<f32[1, 1, 16, 136]>, !fx.tensor<f32[1, 1, 1, 136]>
  }
}
