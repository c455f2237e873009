-- Another user's script: patterns, concatenation and sorting of strings.
local seed, total = 1, 0
local function word()
  seed = (seed * 1103515245 + 12345) % 2147483648
  return string.char(97 + (seed >> 8) % 26, 97 + (seed >> 14) % 7):rep(1 + (seed >> 20) % 3)
end

for _ = 1, scale * 4 do
  local words, counts, keys = {}, {}, {}
  for i = 1, 3000 do words[i] = word() end
  local text = table.concat(words, " "):gsub("(%a)(%a*)", function(first, rest) return first:upper() .. rest end)
  for name in text:gmatch("%u%l+") do counts[name] = (counts[name] or 0) + 1 end
  for name in pairs(counts) do keys[#keys + 1] = name end
  table.sort(keys)
  total = total + counts[keys[1]] + #keys + (text:find(keys[#keys], 1, true) or 0)
end
print(total)
