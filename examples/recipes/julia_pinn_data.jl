# A synthetic temperature that obeys the heat equation, stored as older ERA5 downloads are: classic NetCDF, int16.

big_endian(io, numbers...) = foreach(number -> write(io, hton(number)), numbers)
counts(io, numbers...) = big_endian(io, Int32.(numbers)...)

function text(io, words)
    counts(io, sizeof(words))
    write(io, words, zeros(UInt8, mod(-sizeof(words), 4)))
end

function header(io, variables, first_byte)
    write(io, "CDF\x01")
    counts(io, 0, 10, 3)   # No records, and a list of three dimensions.
    for (name, _, _, _, values) in variables[1:3]
        text(io, name)
        counts(io, length(values))
    end
    counts(io, 0, 0, 11, length(variables))   # No global attributes, and a list of variables.
    for (name, dimensions, type, attributes, values) in variables
        text(io, name)
        counts(io, length(dimensions), dimensions..., 12, length(attributes))
        for (key, value) in attributes
            text(io, key)
            value isa String ? (counts(io, 2); text(io, value)) : (counts(io, 6, 1); big_endian(io, value))
        end
        counts(io, type, sizeof(values), first_byte)
        first_byte += sizeof(values)
    end
    position(io)
end

function synthesise(folder)
    println("writing synthetic files to $folder")
    ys, xs = range(0.5, -0.5, ROWS), range(-0.5, 0.5, COLUMNS)
    decay(hour) = exp(-2π^2 * DIFFUSIVITY * hour / HOURS)
    cells = [round(Int16, 30000decay(hour) * sinpi(y) * cospi(x)) for x in xs, y in ys, hour in 0:HOURS-1]
    variables = [
        ("time", (0,), 4, ["units" => "hours since 1900-01-01 00:00:00.0"], Int32.(1051896 .+ (0:HOURS-1))),
        ("latitude", (1,), 5, ["units" => "degrees_north"], Float32.(collect(45 .+ 60ys))),
        ("longitude", (2,), 5, ["units" => "degrees_east"], Float32.(collect(40 .+ 80xs))),
        ("t2m", (0, 1, 2), 3, ["units" => "K", "scale_factor" => 5e-4, "add_offset" => 280.0], cells),
    ]
    open(joinpath(mkpath(folder * ".unfinished"), "era5.nc"), "w") do io
        header(io, variables, header(IOBuffer(), variables, 0))
        foreach(variable -> write(io, hton.(collect(last(variable)))), variables)
    end
    mv(folder * ".unfinished", folder)
end
