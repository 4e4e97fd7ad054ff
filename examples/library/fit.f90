! Fits a line by gradient descent. After building model.vlad:  gfortran fit.f90 ./libmodel.so -o fit
program fit
  use, intrinsic :: iso_c_binding
  implicit none

  interface
    integer(c_int) function model_fit(line, line_length, x, x_length, y, y_length, &
                                      loss, gradient, capacity, shape) bind(c)
      import
      real(c_double), intent(in) :: line(*), x(*), y(*)
      integer(c_size_t), value :: line_length, x_length, y_length, capacity
      real(c_double), intent(out) :: loss, gradient(*)
      integer(c_size_t), intent(out), optional :: shape(1)
    end function

    integer(c_size_t) function model_copy_error(text, capacity) bind(c)
      import
      character(kind=c_char), intent(out) :: text(*)
      integer(c_size_t), value :: capacity
    end function
  end interface

  integer(c_size_t), parameter :: points = 4, terms = 2
  real(c_double) :: x(points) = [0, 1, 2, 3], y(points) = [1, 3, 4, 8], line(terms) = 0, gradient(terms), loss
  character(2000, c_char) :: message
  integer(c_size_t) :: length
  integer :: step

  do step = 1, 1000
    if (model_fit(line, terms, x, points, y, points, loss, gradient, terms) /= 0) then
      length = model_copy_error(message, len(message, c_size_t))
      error stop message(:length)
    end if
    line = line - 0.05_c_double * gradient
  end do
  print '("intercept ", f8.6, ", slope ", f8.6, ", loss ", f8.6)', line, loss
end program
