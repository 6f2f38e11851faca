import torch
from weft_export import export

model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.GELU(), torch.nn.Linear(32, 4)).eval()
print(export(model, (torch.randn(8, 16),), "mlp.json", free={"input": "batch"}))
