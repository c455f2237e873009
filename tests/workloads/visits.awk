# Makes up a web server's log, takes its lines apart, and reports on them. The argument is the scale.

function random(below) {
    seed = (seed * 16807) % 2147483647
    return seed % below
}

function visit() {
    return sprintf("10.%d.%d.%d %s /%s/%d.%s %d %d", random(3), random(8), random(20), random(5) ? "GET" : "POST",
        folders[1 + random(5)], random(40), random(3) ? "html" : "png", random(12) ? 200 : 404, random(90000))
}

function note(line,    parts) {
    $0 = line
    bytes[$1] += $5
    if ($4 ~ /^4[0-9]+$/)
        missing[toupper($3)]++
    else if (match($3, /^\/([a-z]+)\/([0-9]+)\.html$/, parts))
        pages[parts[1], parts[2] % 10]++
    dots += gsub(/\./, "-", line) + split($3, parts, "/")
}

function digest(counts,    keys, count, i, sum) {
    count = asorti(counts, keys)
    for (i = 1; i <= count; i++)
        sum = (sum * 31 + counts[keys[i]] + length(keys[i])) % 1000000007
    return sum
}

BEGIN {
    seed = 1
    split("tea cups kettles leaves lemons", folders)
    for (i = 0; i < ARGV[1] * 1000; i++)
        note(visit())
    print digest(bytes), digest(missing), digest(pages), dots
}
