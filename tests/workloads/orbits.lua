-- One user's script: arithmetic on floats in the fields of a few tables.
local bodies = {}
for i = 1, 6 do bodies[i] = { x = i * 1.5, y = i * i * 0.25, vx = 0.1 * i, vy = -0.05 * i, mass = 1.0 / i } end

for _ = 1, scale * 2000 do
  for i = 1, #bodies do
    local a = bodies[i]
    for j = i + 1, #bodies do
      local b = bodies[j]
      local dx, dy = a.x - b.x, a.y - b.y
      local pull = 0.001 / (dx * dx + dy * dy + 0.5)
      a.vx, a.vy = a.vx - dx * b.mass * pull, a.vy - dy * b.mass * pull
      b.vx, b.vy = b.vx + dx * a.mass * pull, b.vy + dy * a.mass * pull
    end
    a.x, a.y = a.x + a.vx * 0.001, a.y + a.vy * 0.001
  end
end
print(string.format("%.6f %.6f", bodies[1].x, bodies[1].y))
