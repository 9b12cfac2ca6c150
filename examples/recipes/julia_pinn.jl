# Fits a physics-informed network to a diffusing temperature field, on mini-batches of points from the C library.
#
#   julia julia_pinn.jl LIBGRIDSTREAM [FOLDER] [STEPS]

using Printf, Random

const LIBRARY = abspath(ARGS[1])
const DIFFUSIVITY = 0.02   # In the network's units: the grid is 1 wide, and the series 1 long.
const ROWS, COLUMNS, HOURS = 241, 321, 240
const START = 1_577_836_800_000_000   # 2020-01-01, in microseconds.
const HIDDEN = 32

include("julia_pinn_data.jl")

# gridstream_tensor of gridstream.h.
struct Tensor
    data::Ptr{Cvoid}
    mask::Ptr{UInt8}
    shape::NTuple{5,Int64}
    size_bytes::Int64
    rank::Int32
    dtype::Int32
    device::Int32
    reserved::Int32
    times::Ptr{Int64}
    y::Ptr{Float64}
    x::Ptr{Float64}
end

const Handle = Ptr{Cvoid}
const END_OF_EPOCH = -1

check(status) = status > 0 ? error(unsafe_string(@ccall LIBRARY.gridstream_last_error()::Cstring)) : status

struct Loader
    stream::Handle
    batch::Base.RefValue{Handle}
    epoch::Base.RefValue{Int64}
    tensor::Base.RefValue{Tensor}
    values::Vector{Float32}
end

function Loader(job)
    data, stream = Ref{Handle}(), Ref{Handle}()
    check(@ccall LIBRARY.gridstream_open(job::Cstring, data::Ref{Handle})::Int32)
    check(@ccall LIBRARY.gridstream_stream_open(
        data[]::Handle, C_NULL::Ptr{UInt8}, 0::Int64, 1::Int64, C_NULL::Handle, stream::Ref{Handle})::Int32)
    @ccall LIBRARY.gridstream_close(data[]::Handle)::Cvoid   # The stream keeps what it needs.
    Loader(stream[], Ref{Handle}(C_NULL), Ref(0), Ref{Tensor}(), Float32[])
end

"Lets go of the last batch and takes the next. Its values are copied, so they may come from a GPU too."
function next!(loader::Loader)
    @ccall LIBRARY.gridstream_batch_release(loader.batch[]::Handle)::Cvoid
    while check(@ccall LIBRARY.gridstream_stream_next(loader.stream::Handle, loader.batch::Ref{Handle})::Int32) ==
          END_OF_EPOCH
        loader.epoch[] += 1
        check(@ccall LIBRARY.gridstream_stream_set_epoch(loader.stream::Handle, loader.epoch[]::Int64)::Int32)
    end
    batch = loader.batch[]
    check(@ccall LIBRARY.gridstream_batch_field(batch::Handle, C_NULL::Ptr{UInt8}, loader.tensor::Ref{Tensor})::Int32)
    tensor = loader.tensor[]
    resize!(loader.values, tensor.size_bytes ÷ 4)
    check(@ccall LIBRARY.gridstream_batch_copy(
        batch::Handle, tensor.data::Handle, loader.values::Ptr{Float32}, tensor.size_bytes::Csize_t)::Int32)
    tensor
end

"""
Adds one point's gradient, and returns its loss: the squared misfit, plus the squared residual of the heat equation.
The network is u = Σ a tanh(wt t + wy y + wx x + b), with a column (wt, wy, wx, b, a) for each unit.
"""
function add_point!(gradient, weights, t, y, x, value)
    misfit, residual = -value, 0.0
    for j in 1:HIDDEN
        wt, wy, wx, b, a = ntuple(i -> weights[i, j], Val(5))
        s = tanh(wt * t + wy * y + wx * x + b)
        misfit += a * s
        residual += a * (1 - s^2) * (wt + 2s * DIFFUSIVITY * (wy^2 + wx^2))
    end
    for j in 1:HIDDEN
        wt, wy, wx, b, a = ntuple(i -> weights[i, j], Val(5))
        s = tanh(wt * t + wy * y + wx * x + b)
        s1, s2, s3 = 1 - s^2, -2s * (1 - s^2), (1 - s^2) * (6s^2 - 2)   # Its first three derivatives.
        spread = DIFFUSIVITY * (wy^2 + wx^2)
        inner = 2a * (misfit * s1 + residual * (wt * s2 - spread * s3))
        gradient[1, j] += inner * t + 2residual * a * s1
        gradient[2, j] += inner * y - 4residual * a * DIFFUSIVITY * wy * s2
        gradient[3, j] += inner * x - 4residual * a * DIFFUSIVITY * wx * s2
        gradient[4, j] += inner
        gradient[5, j] += 2misfit * s + 2residual * (wt * s1 - spread * s2)
    end
    misfit^2 + residual^2
end

function step!(loader, weights, gradient, momentum, scale)
    tensor = next!(loader)
    fill!(gradient, 0)
    loss = 0.0
    for (i, value) in enumerate(loader.values)
        isnan(value) && continue
        t = (unsafe_load(tensor.times, cld(i, tensor.shape[3])) - START) / (HOURS * 3.6e9)
        y, x = (unsafe_load(tensor.y, i) - 45) / 60, (unsafe_load(tensor.x, i) - 40) / 80
        loss += add_point!(gradient, weights, t, y, x, Float64(value))
    end
    @. momentum = 0.9momentum + 0.1gradient
    @. scale = 0.99scale + 0.01gradient^2
    @. weights -= 0.01momentum / (sqrt(scale) + 1e-8)
    loss / length(loader.values)
end

function main(folder, steps)
    job = joinpath(folder, "job.toml")
    isdir(joinpath(folder, "files")) || synthesise(joinpath(folder, "files"))
    isfile(job) || cp(joinpath(@__DIR__, "julia_pinn.toml"), job)
    loader = Loader(job)
    weights = randn(Xoshiro(0), 5, HIDDEN) .* [0.3, 3, 3, 1, 0.1]
    gradient, momentum, scale = zero(weights), zero(weights), zero(weights)
    loss = step!(loader, weights, gradient, momentum, scale)
    @printf("step 0: loss %.4f\n", loss)
    allocated = @allocated for _ in 1:steps
        loss = step!(loader, weights, gradient, momentum, scale)
    end
    @printf("step %d: loss %.4f\nJulia allocated %d bytes in those steps\n", steps, loss, allocated)
    isfinite(loss) || error("the loss is not finite")
end

main(get(ARGS, 2, "data/recipes/julia_pinn"), parse(Int, get(ARGS, 3, "500")))
