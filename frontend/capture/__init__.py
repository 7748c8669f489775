"""A model goes in. Dynamo or `torch.export` traces it, and a graph with its conditions comes out."""
