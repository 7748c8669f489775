func.func @main(%a: !fx.tensor<f32[64, 4]>, %b: !fx.tensor<f32[4, 64]>, %c: !fx.tensor<f32[64, 64]>,
                %d: !fx.tensor<f32[64, 32]>) -> !fx.tensor<f32[64, 32]> {
  %ab = fx.matmul(%a, %b) : !fx.tensor<f32[64, 64]>
  %abc = fx.matmul(%ab, %c) : !fx.tensor<f32[64, 64]>
  %abcd = fx.matmul(%abc, %d) : !fx.tensor<f32[64, 32]>
  func.return %abcd : !fx.tensor<f32[64, 32]>
}
