# What `ego.py` and the settings say of the vehicle, copied into C once for each look.

cdef struct Vehicle:
    double speed_mps, speed_sd_mps, scale_sd, spare_mps, braking_mps2
    bint is_told, sees_speed
    double bend_rate, rate_sd, pitch_sd, yaw_sd
    double width_m, lever_m, to_bumper_m, camera_left_m
    double camera_height_m  # 0 if unknown
    bint keeps_right


cdef struct Travel:
    double dt_s, distance_m, turn, swing, sink


cdef Vehicle vehicle_of(ego, settings):
    camera = settings.camera
    return Vehicle(
        speed_mps=ego.speed_mps,
        speed_sd_mps=ego.speed_sd_mps,
        scale_sd=ego.scale_sd,
        spare_mps=ego.spare_mps,
        braking_mps2=ego.braking_mps2,
        is_told=ego.is_told,
        sees_speed=ego.sees_speed,
        bend_rate=ego.bend_rate,
        rate_sd=ego.rate_sd,
        pitch_sd=ego.aim.pitch.sd,
        yaw_sd=ego.aim.yaw.sd,
        width_m=settings.vehicle.width_m,
        lever_m=ego.lever_m,
        to_bumper_m=camera.to_bumper_m,
        camera_left_m=camera.left_m,
        camera_height_m=camera.height_m or 0.0,
        keeps_right=settings.vehicle.keeps == "right",
    )


cdef Travel travel_of(travel):
    return Travel(travel.dt_s, travel.distance_m, travel.turn, travel.swing, travel.sink)
